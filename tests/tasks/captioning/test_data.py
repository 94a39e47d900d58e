"""Reading images and caption files."""

import json
import shutil
from pathlib import Path

import datasets
import numpy as np
import pytest
from PIL import Image

from s2s_hub import DataSource, UserError
from s2s_hub.models import read_image
from s2s_hub.tasks import registry
from support.images import draw_photos, write_captions

TASK = registry.load_task("captioning")
CAPTIONS = {"0-0.png": ["A cat, and 1,000 dogs.", "A cat."], "0-1.png": ["A man's hat."], "0-2.png": ["Null."]}
PAIRS = [(name, text) for name, texts in CAPTIONS.items() for text in texts]
COCO = {
    "info": {},
    "images": [{"id": int(name[2]), "file_name": name} for name in CAPTIONS],
    "annotations": [{"image_id": int(name[2]), "caption": text} for name, text in PAIRS],
}
FILES = {
    "captions.txt": "image,caption\n" + "".join(f'{name},"{text}"\n' for name, text in PAIRS),
    "unquoted captions.csv": "Image,Caption\n" + "".join(f"{name.upper()},{text}\n" for name, text in PAIRS),
    "Flickr8k.token.txt": "".join(
        f"{name}#{index}\t{text[:-1].lower()} .\n" for index, (name, text) in enumerate(PAIRS)
    ),
    "metadata.csv": "text;file_name\n" + "".join(f"{text};{name}\n" for name, text in PAIRS),
    "captions_val.json": json.dumps(COCO),
    "captions.jsonl": "".join(
        json.dumps({"image": name, "captions": texts}) + "\n" for name, texts in CAPTIONS.items()
    ),
}


@pytest.fixture
def directory(tmp_path):
    draw_photos(tmp_path / "Images", 3, seed=0)
    return tmp_path


def read_references(*arguments, **options):
    rows = TASK.read(DataSource(*arguments, **options)).rows
    return {Path(row["source"]).read_bytes(): row["references"] for row in rows}


def get_expected_references(directory):
    return {(directory / "Images" / name).read_bytes(): texts for name, texts in CAPTIONS.items()}


@pytest.mark.parametrize("name", FILES)
def test_every_file_format_gives_same_captions(directory, name):
    (directory / name).write_text(FILES[name])
    assert read_references(directory / name) == read_references(directory) == get_expected_references(directory)


def test_image_directory_is_located_or_requested(directory):
    for subdirectory in ("annotations", "deep/down"):
        (directory / subdirectory).mkdir(parents=True)
        (directory / subdirectory / "captions.json").write_text(json.dumps(COCO))
    assert (
        read_references(directory / "annotations")
        == read_references(directory / "deep/down", images=directory / "Images")
        == get_expected_references(directory)
    )
    with pytest.raises(UserError, match=r"annotation 1: There is no image '0-0.png'.*--images"):
        read_references(directory / "deep/down")


def test_dataset_with_image_column_is_read(directory):
    images = [{"bytes": content, "path": None} for content in get_expected_references(directory)]
    rows = datasets.Dataset.from_dict({"jpg": images, "caption": list(CAPTIONS.values())})
    rows = rows.cast_column("jpg", datasets.Image())
    rows.to_parquet(directory / "rows.parquet")
    assert read_references(rows) == read_references(directory / "rows.parquet") == get_expected_references(directory)


def test_dataset_with_images_in_zip_archive_is_read(directory):
    archive_path = shutil.make_archive(directory / "images", "zip", directory, "Images")
    images = [{"bytes": None, "path": f"zip://Images/{name}::{archive_path}"} for name in CAPTIONS]
    rows = datasets.Dataset.from_dict({"image": images, "caption": list(CAPTIONS.values())})
    assert read_references(rows) == get_expected_references(directory)


def test_missing_and_corrupt_images_are_skipped_and_reported(tmp_path, captured_logs):
    write_captions(tmp_path / "captions.txt", draw_photos(tmp_path, 6, seed=0))
    (tmp_path / "0-1.png").unlink()
    Image.effect_noise((200, 200), 50).save(tmp_path / "0-2.png", "JPEG")
    (tmp_path / "0-2.png").write_bytes((tmp_path / "0-2.png").read_bytes()[:3000])
    assert len(read_references(tmp_path)) == 4
    assert "line 5: There is no image '0-1.png'" in captured_logs.text
    assert f"line 8: {tmp_path / '0-2.png'} cannot be read" in captured_logs.text


def test_hold_out_keeps_duplicate_images_in_one_split(tmp_path):
    images = draw_photos(tmp_path, 40, seed=0)
    for name, *colors in list(images):
        images.append((Path(shutil.copy(tmp_path / name, tmp_path / f"copy of {name}")).name, *colors))
    corpus = TASK.read(DataSource(write_captions(tmp_path / "captions.txt", images)))
    train, valid = TASK.hold_out(corpus, TASK.recipe_class(), seed=0)
    assert [len(row["references"]) for row in valid.rows] == [3] * 4
    assert not set(train.rows["digest"]) & set(valid.rows["digest"])


def test_images_are_not_mirrored_if_captions_mention_left_or_right(tmp_path):
    images = draw_photos(tmp_path, 20, seed=0)
    for left_count, mirrored in ((0, 20), (1, 19), (10, 0)):
        rows = [
            (name, color, "the left" if index < left_count else background)
            for index, (name, color, background) in enumerate(images)
        ]
        corpus = TASK.read(DataSource(write_captions(tmp_path / "captions.txt", rows)))
        assert sum(TASK.augment(corpus, TASK.recipe_class(), seed=0).rows["mirrored"]) == mirrored


def test_read_image_converts_every_mode_to_rgb(tmp_path):
    levels = np.kron([[0, 85], [170, 255]], np.ones((16, 16))).astype(np.uint8)
    grey = Image.fromarray(levels)
    transparent = grey.point(lambda level: level % 255).convert("RGBA")
    transparent.putalpha(grey.point(lambda level: 255 * (level < 255)))
    rotation_exif = Image.Exif()
    rotation_exif[0x0112] = 6
    files = {
        "grey.png": (grey, {}),
        "palette.gif": (grey.convert("P"), {}),
        "alpha.png": (transparent, {}),
        "keyed.png": (grey.point(lambda level: level if level < 255 else 9).convert("P"), {"transparency": 9}),
        "cmyk.jpg": (grey.convert("CMYK"), {}),
        "16-bit.png": (Image.fromarray(levels.astype(np.uint16) * 257), {}),
        "12-bit.tiff": (Image.fromarray(levels.astype(np.uint16) * 16), {}),
        "float.tiff": (Image.fromarray(levels.astype(np.float32) / 255), {}),
        "rotated.jpg": (grey.rotate(90), {"exif": rotation_exif}),
    }
    for name, (image, options) in files.items():
        image.save(tmp_path / name, **options)
        assert np.abs(np.asarray(read_image(tmp_path / name, 32)) - levels[..., None].astype(int)).max() <= 3, name
