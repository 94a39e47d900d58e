"""The file names in a model directory."""

CONFIG_NAME = "config.json"
SUMMARY_NAME = "training.json"
HISTORY_NAME = "history.json"

LOCAL_DIRECTORY = "local"
"""Holds every file that contains the user's rows. It is never shared with the model."""
VALIDATION_ROWS_PATH = f"{LOCAL_DIRECTORY}/valid.jsonl"
VALIDATION_PREDICTIONS_PATH = f"{LOCAL_DIRECTORY}/valid_predictions.jsonl"
CHECKPOINT_DIRECTORY = f"{LOCAL_DIRECTORY}/checkpoint"
FINGERPRINT_PATH = f"{LOCAL_DIRECTORY}/request.json"

EXPORT_PRECISION_KEY = "exported"
"""The key of config.json that marks an export. Its value is `fp32` or `int8`."""
EXPORT_DIRECTORY = "onnx"
"""The export inside a model's Hub repository, for installations without PyTorch."""
