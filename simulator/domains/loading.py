"""Read a domain's folder, and check all of it."""

from pathlib import Path

from simulator.domains.catalogue import load_products, make_palette
from simulator.domains.domain import Domain, Layout
from simulator.domains.domain_file import DomainFile, product_types
from simulator.domains.files import DomainProblems, describe_unknown, read_toml
from simulator.domains.layouts import read_layout
from simulator.errors import SimulationError
from simulator.settings import BUILT_IN_DOMAINS, DOMAIN_FILE

MAX_LAYOUTS = 30

BUILT_IN_FOLDER = Path(__file__).parent / "data"


def load_domain(name_or_folder: str | Path, catalogue: Path | None = None) -> Domain:
    """Return the domain, or raise SimulationError with a line for each problem."""
    folder = _folder(name_or_folder)
    problems = DomainProblems()
    settings = read_toml(folder, DOMAIN_FILE, DomainFile, problems)
    problems.raise_if_any()
    assert settings
    types = product_types(settings, folder, problems)
    found_before = len(problems)
    products = load_products(folder, settings, catalogue, problems)
    # Of a faulty catalogue it is not known what it lacks.
    stocked = {product.type for product in products} if len(problems) == found_before else set(types)
    files = _layout_files(folder, problems)
    read = [read_layout(folder, file, types, stocked, catalogue is not None, problems) for file in files]
    layouts = tuple(layout for layout in read if layout)
    if not problems:
        _check_all_shown({product.type for product in products}, layouts, problems)
    problems.raise_if_any()
    palette = make_palette(products, settings.palette)
    name = settings.name or folder.name
    return Domain(name, folder, types, tuple(products), layouts, settings.close, settings.far, palette)


def _folder(name_or_folder: str | Path) -> Path:
    if name_or_folder in BUILT_IN_DOMAINS:
        return BUILT_IN_FOLDER / name_or_folder
    path = Path(name_or_folder)
    try:
        folder = path.parent if path.name == DOMAIN_FILE and path.is_file() else path
        if (folder / DOMAIN_FILE).is_file():
            return folder.resolve()
        is_folder = folder.is_dir()
    except OSError as error:
        raise SimulationError(f"{path}: {error.strerror}.") from error
    if is_folder:
        raise SimulationError(f"The folder {folder} has no {DOMAIN_FILE}, so it is not a domain.")
    raise SimulationError(
        describe_unknown(
            "domain", str(path), BUILT_IN_DOMAINS, f"For your own, give the folder that holds its {DOMAIN_FILE}."
        )
    )


def _layout_files(folder: Path, problems: DomainProblems) -> list[str]:
    # macOS puts a hidden "._" twin of each file into a zip.
    names = sorted(path.name for path in folder.glob("layouts/*.toml") if not path.name.startswith("."))
    if not 1 <= len(names) <= MAX_LAYOUTS:
        problems.add(
            "layouts", "", f"A domain needs 1 to {MAX_LAYOUTS} files named layouts/NAME.toml; it has {len(names)}."
        )
        return []
    return [f"layouts/{name}" for name in names]


def _check_all_shown(stocked: set[str], layouts: tuple[Layout, ...], problems: DomainProblems) -> None:
    for name in sorted(stocked.difference(*(names for layout in layouts for names in layout.choices))):
        cause = "Its products fit no slot of any layout. Let a fixture hold it, or put it in a held type's `group`."
        problems.add(DOMAIN_FILE, f"types.{name}", cause)
