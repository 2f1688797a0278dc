from projects.models import AuditEvent, Project, Staff


def audit(actor: Staff | None, action: str, project: Project | None = None, /, **detail: object) -> None:
    AuditEvent.objects.create(actor=actor, action=action, project=project, detail=detail)
