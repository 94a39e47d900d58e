import sys
from pathlib import Path

here = Path(__file__).parent
sys.path.insert(0, str(here / "packages"))

from s2s_hub.demo import serve  # noqa: E402

serve(here / "model", examples=here / "examples")
