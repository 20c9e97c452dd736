"""Every command that needs an open project: its menu, its words and its keys, in one table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from skytally.analysis.change import stop_comparing
from skytally.gui.workspace import Workspace
from skytally.project.project import Project

TURN_DEGREES, GROWTH = 3, 1.05


@dataclass(frozen=True)
class Command:
    text: str
    keys: str  # alternatives are separated by spaces
    act: Callable[[Workspace], object]
    on_map: bool = False  # lists and sliders need these keys for themselves
    tool: bool = False
    toggle: bool = False
    repeats: bool = False


def _tool(text: str, key: str, name: str) -> Command:
    return Command(text, key, lambda w: w.use_tool(name), tool=True)


def _adjust(text: str, key: str, edit: Callable[..., None], **amounts: float) -> Command:
    act = partial(edit, **amounts)
    return Command(text, key, lambda w: w.session.edit_selection(act), on_map=True, repeats=True)


def _nudge(direction: str, right: int, down: int) -> Command:
    return Command(
        f"Move {direction.lower()}",
        direction,
        lambda w: w.nudge(right, down),
        on_map=True,
        repeats=True,
    )


def _use_class(number: int) -> Command:
    return Command(f"Class {number}", str(number), lambda w: w.use_class(number - 1))


# None is a separator, and a slash makes a submenu.
MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command("Save", "Ctrl+S", lambda w: w.files.save()),
        Command("Save as…", "Ctrl+Shift+S", lambda w: w.files.save_as()),
        None,
        Command("Import boxes…", "Ctrl+I", lambda w: w.files.import_boxes()),
        Command("Export…", "Ctrl+E", lambda w: w.files.export()),
        Command("Report…", "Ctrl+P", lambda w: w.files.report()),
        Command("Export the view as PNG…", "Ctrl+Shift+E", lambda w: w.files.export_picture()),
        Command("Export training chips…", "Ctrl+Shift+T", lambda w: w.files.export_chips()),
        None,
    ],
    "&Edit": [
        Command("Undo", "Ctrl+Z", lambda w: w.step_history(True), repeats=True),
        Command("Redo", "Ctrl+Shift+Z Ctrl+Y", lambda w: w.step_history(False), repeats=True),
        None,
        Command("Select all", "Ctrl+A", Workspace.select_all),
        Command("Select none", "Esc", Workspace.escape),
        None,
        Command("Accept", "A", lambda w: w.decide(True)),
        Command("Reject", "X Del", lambda w: w.decide(False)),
        Command("Restore", "U", Workspace.restore),
        Command("Duplicate", "Ctrl+D", Workspace.duplicate),
        Command("Note…", "N", Workspace.edit_note),
        None,
    ],
    "&Edit/Class": [
        Command("Change class…", "K", Workspace.change_class),
        Command("Add a class…", "Shift+K", Workspace.add_class),
        None,
        *map(_use_class, range(1, 10)),
    ],
    "&Edit/Adjust": [
        _nudge("Left", -1, 0),
        _nudge("Right", 1, 0),
        _nudge("Up", 0, -1),
        _nudge("Down", 0, 1),
        None,
        _adjust("Turn anticlockwise", "Q", Project.rotate, degrees=-TURN_DEGREES),
        _adjust("Turn clockwise", "E", Project.rotate, degrees=TURN_DEGREES),
        None,
        _adjust("Longer", "Shift+Right", Project.resize, length=GROWTH),
        _adjust("Shorter", "Shift+Left", Project.resize, length=1 / GROWTH),
        _adjust("Wider", "Shift+Up", Project.resize, width=GROWTH),
        _adjust("Narrower", "Shift+Down", Project.resize, width=1 / GROWTH),
    ],
    "&View": [
        Command("Zoom in", "+ = Ctrl++", lambda w: w.canvas.zoom_by(1.5), repeats=True),
        Command("Zoom out", "- Ctrl+-", lambda w: w.canvas.zoom_by(1 / 1.5), repeats=True),
        Command("Whole scene", "F", lambda w: w.canvas.fit_scene()),
        Command(
            "Zoom to selection", "Z", lambda w: w.canvas.reveal(w.session.selection, closely=True)
        ),
        None,
        Command(
            "Hide boxes while held",
            "H",
            lambda w: w.canvas.hide_overlay(not w.canvas.overlay_hidden),
        ),
        Command(
            "Show rejected",
            "Shift+X",
            lambda w: w.show_rejected(not w.session.shows_rejected),
            toggle=True,
        ),
        Command(
            "Show density",
            "Shift+D",
            lambda w: w.show_density(not w.session.shows_density),
            toggle=True,
        ),
        None,
    ],
    "&Tools": [
        _tool("Select", "V", "select"),
        _tool("Lasso", "L", "lasso"),
        _tool("Draw box", "D", "draw"),
        _tool("Draw area", "I", "area"),
        _tool("Draw zone", "O", "zone"),
        _tool("Mark obscured", "B", "obscured"),
        _tool("Ruler", "M", "ruler"),
        _tool("Swipe", "W", "swipe"),
    ],
    "&Detect": [
        Command("Run", "Ctrl+R", Workspace.run),
        Command("Run on view", "Ctrl+Shift+R", lambda w: w.run(view_only=True)),
        Command("Cancel the run", "Ctrl+.", lambda w: w.runner.cancel()),
        None,
        Command("Thorough", "T", lambda w: w.raised("Detect", w.models).thorough_box.click()),
        Command(
            "Second opinion: lay over or take off",
            "Shift+R",
            lambda w: w.raised("Second opinion", w.second_opinion).toggle(),
        ),
        None,
        Command("Area from a file…", "Shift+I", lambda w: w.files.load_area()),
        Command(
            "Clear the area", "Ctrl+Shift+I", lambda w: w.session.edit(lambda p: p.set_area(None))
        ),
        None,
        Command("Scene settings…", "Ctrl+,", Workspace.edit_scene_settings),
        Command("Add model…", "Ctrl+Shift+M", lambda w: w.files.add_model()),
    ],
    "&Review": [
        Command("Review doubtful first", "G", Workspace.review),
        None,
        Command(
            "Cell checked, go to the next", "C", lambda w: w.checking("Sweep", w.sweep).check()
        ),
        Command("Uncheck the cell", "Shift+C", lambda w: w.checking("Sweep", w.sweep).uncheck()),
        Command("Next cell", ".", lambda w: w.checking("Sweep", w.sweep).step(1)),
        Command("Previous cell", ",", lambda w: w.checking("Sweep", w.sweep).step(-1)),
    ],
    "&Count": [
        Command("Zones from a file…", "Shift+O", lambda w: w.files.load_zones()),
        Command("Rename the zone…", "F2", lambda w: w.raised("Zones", w.zones).rename()),
        Command(
            "Remove the zones", "Ctrl+Shift+Del", lambda w: w.raised("Zones", w.zones).remove()
        ),
        Command("Export the counts…", "Ctrl+Shift+C", lambda w: w.files.export_counts()),
        None,
        Command("Audit: next cell", "J", lambda w: w.checking("Audit", w.audit).advance()),
        Command(
            "Audit: draw new cells…", "Shift+J", lambda w: w.checking("Audit", w.audit).restart()
        ),
        None,
        Command("Compare with an earlier date…", "Ctrl+B", lambda w: w.files.compare()),
        Command("Stop comparing", "Shift+B", lambda w: w.session.edit(stop_comparing)),
        Command("Export the changes…", "Ctrl+Shift+B", lambda w: w.files.export_changes()),
    ],
}

TOOLBAR = (
    "Open…",
    "Export…",
    None,
    "Select",
    "Lasso",
    "Ruler",
    "Draw area",
    "Mark obscured",
    "Draw box",
    None,
    "Accept",
    "Reject",
    None,
    "Undo",
    "Redo",
)
