import sys
from pathlib import Path

directory = Path(__file__).parent
sys.path.insert(0, str(directory / "packages"))

from s2s_hub.demo import serve  # noqa: E402

serve(directory / "model", examples=directory / "examples", title="Translator")
