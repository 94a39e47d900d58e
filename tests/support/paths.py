from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).parents[2]
SAVED_DIRECTORY = PROJECT_DIRECTORY / "tests" / "saved"
