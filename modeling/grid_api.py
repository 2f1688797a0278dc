from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from modeling import grids, tables
from modeling.api import RunSerializer
from modeling.models import Grid
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, StaffViewSet
from projects.api.permissions import IsStaff
from projects.downloads import attachment, csv_attachment
from releases.api import MemberReleaseField
from releases.figures.latex import as_latex


class GridSerializer(serializers.ModelSerializer[Grid]):
    release = MemberReleaseField()
    recipe = serializers.CharField(required=False, help_text="`paper`, the default, or `fast`.")
    tasks = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        write_only=True,
        help_text="By default, those of response selection that have rows, or else `dialogs`.",
    )
    settings = serializers.DictField(
        required=False, help_text="For each of its runs. A name such as `video.minutes` is for that recipe's alone."
    )
    state = serializers.SerializerMethodField(help_text="`done` once every run is.")
    runs = RunSerializer(many=True, read_only=True)
    etag = EtagField(lambda grid: grids.cancelling_facts(grid.runs.all()), read_only=True)

    class Meta:
        model = Grid
        fields = ["id", "release", "recipe", "tasks", "settings", "state", "runs", "created_at", "etag"]

    def get_state(self, grid: Grid) -> str:
        return grids.state_of(list(grid.runs.all()))


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class GridViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = grids.with_runs(Grid.objects.order_by("-id"))
    serializer_class = GridSerializer
    permission_classes = [IsStaff]
    project_path = "release__project"

    @extend_schema(responses={202: GridSerializer})
    def create(self, request: Request) -> Response:
        """Train every baseline of a recipe on a release."""
        grid = grids.start_grid(self.staff, **self.read_body(GridSerializer))
        return Response(GridSerializer(self.get_queryset().get(pk=grid.pk)).data, status=202)

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        """Cancel its unfinished runs."""
        grids.cancel_grid(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return Response(GridSerializer(self.get_object()).data)

    @extend_schema(operation_id="grids_table_csv", responses={(200, "text/csv"): bytes})
    def sheet(self, request: Request, pk: int) -> HttpResponse:
        """The results so far, with the ends of their 95% intervals."""
        return csv_attachment(f"grid-{pk}.csv", tables.sheet_of(grids.runs_of(self.get_object())))

    @extend_schema(operation_id="grids_table_latex", responses={(200, "text/plain"): bytes})
    def latex(self, request: Request, pk: int) -> HttpResponse:
        """The same as LaTeX, a table for each task. It needs the package booktabs."""
        made = tables.tables_of(grids.runs_of(self.get_object()))
        text = "\n".join(as_latex(table, is_wide=True) for table in made)
        return attachment(f"grid-{pk}.tex", text.encode(), "text/plain; charset=utf-8")
