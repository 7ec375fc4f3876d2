"""The files by which a folder that `train` wrote is run without torch."""

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import DamagedFile, InputError
from cnl_ray.files import Json, Location
from cnl_ray.run.profile import PROFILE_FILE

GRAPH_SETTINGS, TOKENIZER_FILE = "inference.json", "tokenizer.json"
QUANTISED, FLOAT = "model.int8.onnx", "model.onnx"


def read_settings(folder: Location) -> Json:
    settings = (folder / GRAPH_SETTINGS).read_json()
    if (version := settings["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{folder}: format version {version} is newer than this cnl-ray reads.")
    return dict(settings)


def graph_in(folder: Location) -> Location | None:
    """The one to use."""
    is_ours = (folder / GRAPH_SETTINGS).exists() or not (folder / "config.json").exists()  # others export graphs too
    return next((folder / name for name in (QUANTISED, FLOAT) if is_ours and (folder / name).exists()), None)


def files_for(graph: str) -> list[str]:
    return [graph, *[f"{FLOAT}.data"] * (graph == FLOAT), GRAPH_SETTINGS, TOKENIZER_FILE, PROFILE_FILE]


def require_whole_graph(graph: Location) -> None:
    files = [graph.parent / name for name in files_for(graph.name)]
    if lacking := [file.name for file in files if not file.exists()]:
        raise DamagedFile(f"{graph.parent}: has {graph.name}, but no {' or '.join(lacking)} beside it.")
    sizes = read_settings(graph.parent)["bytes"]
    for file in files:
        if file.name.endswith(".json"):  # whose line ends may have changed on the way
            file.read_json()
        elif file.info().size != sizes.get(file.name):
            raise DamagedFile(f"{file}: is damaged or cut short.")


def is_shipped(folder: Location) -> bool:
    """Whether it holds nothing but what `train` wrote."""
    try:
        own = {*read_settings(folder)["bytes"], GRAPH_SETTINGS, "README.md", ".DS_Store"}
    except (FileNotFoundError, DamagedFile, KeyError, TypeError):
        return False
    return all(entry.base_name in own for entry in folder.entries())
