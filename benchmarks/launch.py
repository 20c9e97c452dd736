"""From launch to the window and its first picture: python launch.py SCENE... Needs a display.

Each scene is opened twice, with one cache, so that the second time shows what the cache gives.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def watch(scene: Path, launched: float) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command does
    from PySide6.QtWidgets import QApplication

    from skytally.gui.window import MainWindow

    application, window = QApplication([]), MainWindow()
    window.show()

    def until(condition, since: float) -> float:
        while not condition():
            application.processEvents()
            time.sleep(0.002)
        application.processEvents()
        return time.time() - since

    shown, asked = until(window.windowHandle().isExposed, launched), time.time()
    window.open_path(scene)
    first = until(
        lambda: window.workspace and window.workspace.canvas.imagery.backdrop.pieces, asked
    )
    whole = until(lambda: not window.workspace.session.busy, asked)
    print(
        f"{scene.name}: window {shown:.2f} s; then first picture {first:.2f} s, whole {whole:.2f} s"
    )
    window.close()


if __name__ == "__main__":
    if sys.argv[1] == "--child":
        watch(Path(sys.argv[2]), float(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as home:
            for path in (each for each in sys.argv[1:] for _ in range(2)):
                command = [sys.executable, __file__, "--child", path, str(time.time())]
                subprocess.run(command, env=os.environ | {"SKYTALLY_HOME": home}, check=True)
