"""Precision-recall curves as a picture."""

from pathlib import Path

from skytally.training.metrics import ClassScore, Tally

ACROSS = 4
LINES = {"AP50": (0, "#0072b2"), "AP75": (5, "#d55e00")}  # an index into OVERLAPS, and a colour


def write_curves(tally: Tally, scores: dict[str, ClassScore], path: Path) -> None:
    """A panel for each class."""
    from skytally._util.figures import new_figure, printable, write_figure

    rows, columns = max(1, -(-len(scores) // ACROSS)), max(1, min(len(scores), ACROSS))
    with new_figure(3 * columns, 3 * rows) as figure:
        for number, (name, score) in enumerate(scores.items(), 1):
            axes = figure.add_subplot(rows, columns, number, xlim=(0, 1), ylim=(0, 1.02))
            axes.set(xlabel="Recall", ylabel="Precision")
            axes.set_title(f"{printable(name)} ({score.objects:,})")
            for label, value in zip(LINES, (score.ap50, score.ap75), strict=True):
                overlap, colour = LINES[label]
                curve = tally.curve(name, overlap)
                axes.plot(curve.recall, curve.precision, c=colour, label=f"{label} {value:.3f}")
            axes.grid(color="#dddddd")
            axes.legend(loc="lower left")
        write_figure(figure, path)
