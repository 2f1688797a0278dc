from django.db import models


class Worker(models.Model):
    """A crowdworker. Workers and whitelists are shared by all projects."""

    name = models.CharField(max_length=200)
    token_digest = models.CharField(max_length=64, unique=True)
    generated = models.BooleanField(default=False, help_text="Not a person: its answers are labelled as generated.")
    created_at = models.DateTimeField(auto_now_add=True)

    # What Django and DRF ask of a request's user.
    is_authenticated = True

    def __str__(self) -> str:
        return self.name


class Whitelist(models.Model):
    name = models.CharField(max_length=200)
    workers: "models.ManyToManyField[Worker, WhitelistMember]" = models.ManyToManyField(
        Worker, through="WhitelistMember", related_name="whitelists"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class WhitelistMember(models.Model):
    whitelist = models.ForeignKey(Whitelist, models.CASCADE, db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["whitelist", "worker"], name="listed_once")]
