"""Every command that needs an open project, in one table: its id, menu, words and keys."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from skytally.gui.docks import PanelId
from skytally.gui.reviewer import Decision
from skytally.gui.workspace import Workspace
from skytally.project.project import Project

TURN_DEGREES, GROWTH = 3, 1.05


@dataclass(frozen=True)
class Command:
    id: str
    text: str
    keys: str  # alternatives are separated by spaces
    act: Callable[[Workspace], object]
    panel: PanelId | None = None  # brought to the front first
    on_map: bool = False  # lists and sliders need these keys for themselves
    tool: bool = False
    toggle: bool = False
    repeats: bool = False


def _tool(name: str, text: str, key: str) -> Command:
    return Command(f"tool.{name}", text, key, lambda w: w.use_tool(name), tool=True)


def _decide(decision: Decision, text: str, keys: str) -> Command:
    return Command(f"edit.{decision.value}", text, keys, lambda w: w.reviewer.decide(decision))


def _adjust(name: str, text: str, key: str, edit: Callable[..., None], **amounts: float) -> Command:
    def act(workspace: Workspace) -> None:
        workspace.session.edit_selection(partial(edit, **amounts))

    return Command(f"adjust.{name}", text, key, act, on_map=True, repeats=True)


def _nudge(key: str, right: int, down: int) -> Command:
    def act(workspace: Workspace) -> None:
        workspace.edits.nudge(right, down)

    name = key.lower()
    return Command(f"adjust.{name}", f"Move {name}", key, act, on_map=True, repeats=True)


def _use_class(n: int) -> Command:
    return Command(f"class.{n}", f"Class {n}", str(n), lambda w: w.edits.use_class(n - 1))


def _checking(
    panel: PanelId, name: str, text: str, key: str, step: Callable[[Workspace], None]
) -> Command:
    def act(workspace: Workspace) -> None:
        workspace.prepare_to_check(panel)
        workspace.panel_requested.emit(panel)
        step(workspace)

    return Command(f"{panel.lower()}.{name}", text, key, act)


_sweep, _audit = partial(_checking, PanelId.SWEEP), partial(_checking, PanelId.AUDIT)

# None is a separator, and a slash makes a submenu.
MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command("file.save", "Save", "Ctrl+S", lambda w: w.exports.save()),
        Command("file.save_as", "Save as…", "Ctrl+Shift+S", lambda w: w.exports.save_as()),
        None,
        Command("import.boxes", "Import boxes…", "Ctrl+I", lambda w: w.imports.boxes()),
        Command("export.objects", "Export…", "Ctrl+E", lambda w: w.exports.objects()),
        Command("export.report", "Report…", "Ctrl+P", lambda w: w.exports.report()),
        Command(
            "export.picture",
            "Export the view as PNG…",
            "Ctrl+Shift+E",
            lambda w: w.exports.picture(w.canvas.viewport()),
        ),
        Command(
            "export.chips", "Export training chips…", "Ctrl+Shift+T", lambda w: w.exports.chips()
        ),
        None,
    ],
    "&Edit": [
        Command("edit.undo", "Undo", "Ctrl+Z", lambda w: w.edits.step_history(True), repeats=True),
        Command(
            "edit.redo",
            "Redo",
            "Ctrl+Shift+Z Ctrl+Y",
            lambda w: w.edits.step_history(False),
            repeats=True,
        ),
        None,
        Command("select.all", "Select all", "Ctrl+A", lambda w: w.reviewer.select_all()),
        Command("select.none", "Select none", "Esc", Workspace.escape),
        None,
        _decide(Decision.ACCEPT, "Accept", "A"),
        _decide(Decision.REJECT, "Reject", "X Del"),
        _decide(Decision.RESTORE, "Restore", "U"),
        Command("edit.duplicate", "Duplicate", "Ctrl+D", lambda w: w.edits.duplicate()),
        Command("edit.note", "Note…", "N", lambda w: w.edits.edit_note()),
        None,
    ],
    "&Edit/Class": [
        Command("class.change", "Change class…", "K", lambda w: w.edits.change_class()),
        Command("class.add", "Add a class…", "Shift+K", lambda w: w.edits.add_class()),
        None,
        *map(_use_class, range(1, 10)),
    ],
    "&Edit/Adjust": [
        _nudge("Left", -1, 0),
        _nudge("Right", 1, 0),
        _nudge("Up", 0, -1),
        _nudge("Down", 0, 1),
        None,
        _adjust("anticlockwise", "Turn anticlockwise", "Q", Project.rotate, degrees=-TURN_DEGREES),
        _adjust("clockwise", "Turn clockwise", "E", Project.rotate, degrees=TURN_DEGREES),
        None,
        _adjust("longer", "Longer", "Shift+Right", Project.resize, length=GROWTH),
        _adjust("shorter", "Shorter", "Shift+Left", Project.resize, length=1 / GROWTH),
        _adjust("wider", "Wider", "Shift+Up", Project.resize, width=GROWTH),
        _adjust("narrower", "Narrower", "Shift+Down", Project.resize, width=1 / GROWTH),
    ],
    "&View": [
        Command("zoom.in", "Zoom in", "+ = Ctrl++", lambda w: w.canvas.zoom_by(1.5), repeats=True),
        Command(
            "zoom.out", "Zoom out", "- Ctrl+-", lambda w: w.canvas.zoom_by(1 / 1.5), repeats=True
        ),
        Command("zoom.whole", "Whole scene", "F", lambda w: w.canvas.fit_scene()),
        Command(
            "zoom.selection",
            "Zoom to selection",
            "Z",
            lambda w: w.canvas.reveal(w.session.selection, closely=True),
        ),
        None,
        Command(
            "view.hide_boxes",
            "Hide boxes while held",
            "H",
            lambda w: w.canvas.hide_overlay(not w.canvas.overlay_hidden),
        ),
        Command(
            "view.rejected",
            "Show rejected",
            "Shift+X",
            lambda w: w.session.show_rejected(not w.session.shows_rejected),
            toggle=True,
        ),
        Command(
            "view.density",
            "Show density",
            "Shift+D",
            lambda w: w.canvas.show_density(not w.session.shows_density),
            toggle=True,
        ),
        None,
    ],
    "&Scenes": [
        Command("scenes.add", "Add scenes…", "Shift+A", lambda w: w.scene_commands.add_files()),
        Command(
            "scenes.add_folder", "Add a folder…", "Shift+F", lambda w: w.scene_commands.add_folder()
        ),
        Command(
            "scenes.date",
            "Set the date…",
            "Shift+T",
            lambda w: w.scene_commands.set_date(w.scenes.selected()),
        ),
        Command(
            "scenes.remove",
            "Remove scenes…",
            "Shift+Del",
            lambda w: w.scene_commands.remove(w.scenes.selected()),
        ),
        Command(
            "scenes.repair",
            "Repair missing scenes…",
            "Shift+M",
            lambda w: w.scene_commands.repair(),
        ),
        None,
        Command("date.earlier", "Earlier date", "[ Alt+Left", lambda w: w.timeline.step(-1)),
        Command("date.later", "Later date", "] Alt+Right", lambda w: w.timeline.step(1)),
        Command("site.previous", "Previous site", "Shift+S", lambda w: w.scenes.step(-1)),
        Command("site.next", "Next site", "S", lambda w: w.scenes.step(1)),
    ],
    "&Tools": [
        _tool("select", "Select", "V"),
        _tool("lasso", "Lasso", "L"),
        _tool("draw", "Draw box", "D"),
        _tool("area", "Draw area", "I"),
        _tool("zone", "Draw zone", "O"),
        _tool("obscured", "Mark obscured", "B"),
        _tool("ruler", "Ruler", "M"),
        _tool("swipe", "Swipe", "W"),
    ],
    "&Detect": [
        Command("run.start", "Run", "Ctrl+R", Workspace.run),
        Command("run.view", "Run on view", "Ctrl+Shift+R", lambda w: w.run(view_only=True)),
        Command("run.cancel", "Cancel the run", "Ctrl+.", lambda w: w.runner.cancel()),
        None,
        Command(
            "run.thorough", "Thorough", "T", lambda w: w.models.toggle_thorough(), PanelId.DETECT
        ),
        Command(
            "run.second_opinion",
            "Second opinion: lay over or take off",
            "Shift+R",
            lambda w: w.second_opinion.toggle(),
            PanelId.SECOND_OPINION,
        ),
        None,
        Command("area.load", "Area from a file…", "Shift+I", lambda w: w.imports.area()),
        Command(
            "area.clear",
            "Clear the area",
            "Ctrl+Shift+I",
            lambda w: w.session.edit(lambda p: p.set_area(None)),
        ),
        None,
        Command(
            "scenes.settings",
            "Scene settings…",
            "Ctrl+,",
            lambda w: w.scene_commands.edit_settings(w.scenes.selected()),
        ),
        Command("import.model", "Add model…", "Ctrl+Shift+M", lambda w: w.imports.model()),
    ],
    "&Review": [
        Command(
            "review.start",
            "Review doubtful first",
            "G",
            lambda w: w.gallery.start(),
            PanelId.REVIEW,
        ),
        None,
        _sweep("check", "Cell checked, go to the next", "C", lambda w: w.sweep.check()),
        _sweep("uncheck", "Uncheck the cell", "Shift+C", lambda w: w.sweep.uncheck()),
        _sweep("next", "Next cell", ".", lambda w: w.sweep.step(1)),
        _sweep("previous", "Previous cell", ",", lambda w: w.sweep.step(-1)),
    ],
    "&Count": [
        Command(
            "zones.load",
            "Zones from a file…",
            "Shift+O",
            lambda w: w.imports.zones(),
            PanelId.ZONES,
        ),
        Command(
            "zones.rename", "Rename the zone…", "F2", lambda w: w.zones.rename(), PanelId.ZONES
        ),
        Command(
            "zones.remove",
            "Remove the zones",
            "Ctrl+Shift+Del",
            lambda w: w.zones.remove(),
            PanelId.ZONES,
        ),
        Command(
            "export.counts",
            "Export the counts…",
            "Ctrl+Shift+C",
            lambda w: w.exports.counts(),
        ),
        None,
        _audit("next", "Audit: next cell", "J", lambda w: w.audit.advance()),
        _audit("restart", "Audit: draw new cells…", "Shift+J", lambda w: w.audit.restart()),
        None,
        Command(
            "compare.start",
            "Compare with an earlier date…",
            "Ctrl+B",
            Workspace.compare,
            PanelId.CHANGES,
        ),
        Command(
            "compare.project",
            "Compare with another project…",
            "Ctrl+Shift+P",
            lambda w: w.imports.earlier_project(w.changes.compare_with),
            PanelId.CHANGES,
        ),
        Command("compare.stop", "Stop comparing", "Shift+B", lambda w: w.changes.stop()),
        Command(
            "compare.export",
            "Export the changes…",
            "Ctrl+Shift+B",
            lambda w: w.exports.changes(w.changes.exporter()),
        ),
    ],
}

TOOLBAR = (
    "file.open",
    "export.objects",
    None,
    "tool.select",
    "tool.lasso",
    "tool.ruler",
    "tool.area",
    "tool.zone",
    "tool.obscured",
    "tool.draw",
    None,
    "edit.accept",
    "edit.reject",
    None,
    "edit.undo",
    "edit.redo",
)
