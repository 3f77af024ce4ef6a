import typer
from typer.testing import CliRunner

from egosense.cli.option_groups import group, with_groups


def size(width: int = 2, height: int = 3):
    return width * height


def box(area: int = group(size), depth: int = 4):
    return area * depth


def test_a_command_takes_its_groups_options_and_gets_what_they_make():
    app = typer.Typer()

    @app.command()
    @with_groups
    def pack(name: str, volume: int = group(box)):
        print(name, volume)

    assert CliRunner().invoke(app, ["crate", "--height", "5"]).output == "crate 40\n"
