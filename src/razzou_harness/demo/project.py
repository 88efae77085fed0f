"""The demo's project: a tool that splits shared expenses, and a plan for the three commands it lacks."""

from pathlib import Path

# Every file ends in `.txt`, so that no tool takes it for our own code, settings or instructions.
FILES = Path(__file__).with_name("files")


def write_project(folder: Path) -> None:
    for source in (FILES / "project").rglob("*.txt"):
        target = folder / source.relative_to(FILES / "project").with_suffix("")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
