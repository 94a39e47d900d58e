"""Reads caption files into a corpus with one row for each image."""

import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import torch
from datasets import Dataset
from tqdm.auto import tqdm

from s2s_captioning.features import cache_image
from s2s_captioning.images import ImageDirectory, hash_file, open_image
from s2s_hub import ColumnNames, Corpus, DataSource, UserError
from s2s_hub.toolkit import (
    MAX_DOCUMENT_SIZE,
    Records,
    SkippedRows,
    attach_punctuation,
    create_dataset,
    format_count,
    get_source_path,
    has_detached_punctuation,
    logger,
    quote_text,
    read_pairs,
    select_column,
    stream_records,
)

_IMAGE_NAMES = ["image", "images", "img", "photo", "picture", "file", "filename", "file name", "image name", "path"]
_IMAGE_NAMES += ["image path", "image file"]
_CAPTION_NAMES = ("caption", "captions", "text", "description", "comment", "sentence", "sentences")
_COLUMNS = ColumnNames(source=_IMAGE_NAMES, target=_CAPTION_NAMES, commas_in_target=True)
_CAPTION_FILE = re.compile(r"(.*captions?.*|.*\.token|metadata)\.(txt|csv|tsv|jsonl?)", re.IGNORECASE)
_ZIP_MEMBER = re.compile(r"zip://(?P<member>.+?)::(?:file://)?(?P<archive>.+)")  # As `datasets` writes such paths.
_SENTENCE_END = re.compile(r"[.!?…][\"'”’)]*$")
_MAX_REPORTED_ERRORS = 10


class Caption(NamedTuple):
    row_number: int
    image_name: str
    text: str


def read_captions(source: DataSource) -> Corpus:
    """The column `source` is an image's path, `references` its captions and `digest` the hash of its content."""
    root = Path()
    if path := get_source_path(source):
        path = _find_caption_file(path)
        source, root = replace(source, data=path), path.parent
    if records := stream_records(source):
        is_coco = isinstance(records.first, Mapping) and {"images", "annotations"} <= records.first.keys()
        captions = list(_parse_coco(records) if is_coco else _parse_records(records, source))
        name, unit = records.name, "annotation" if is_coco else records.unit
    else:
        pairs = read_pairs(source, _COLUMNS)
        name, unit = pairs.name, pairs.unit
        rows = zip(*(pairs.rows[column][:] for column in ("row_number", "source", "target")), strict=True)
        captions = [Caption(number, re.sub(r"#\d+$", "", image_name), text) for number, image_name, text in rows]

    skipped_rows = SkippedRows(name, unit)
    captions_by_image: dict[str, list[Caption]] = {}
    for caption, text in zip(captions, _normalize_captions([caption.text for caption in captions]), strict=True):
        if caption.image_name and text:
            captions_by_image.setdefault(caption.image_name, []).append(caption._replace(text=text))
        else:
            skipped_rows.add(caption.row_number, f"with no {'caption' if caption.image_name else 'image'}")
    skipped_rows.report(sum(map(len, captions_by_image.values())))
    directory = ImageDirectory.locate(Path(source.images or root), list(captions_by_image))
    return Corpus(_create_rows(captions_by_image, directory, name, unit), name, unit)


def _find_caption_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    files = sorted(file for file in path.iterdir() if _CAPTION_FILE.fullmatch(file.name) and file.name[0] != ".")
    if len(files) != 1:
        file_names = ", ".join(file.name for file in files) or "no captions.txt"
        raise UserError(f"{path} contains {file_names}. Give the path of the caption file.")
    return files[0]


def _parse_coco(records: Records) -> Iterator[Caption]:
    try:
        file_names = {image["id"]: image["file_name"] for image in records.first["images"]}
        for number, annotation in enumerate(records.first["annotations"], 1):
            file_name = file_names.get(annotation["image_id"])
            yield Caption(number, _clean_text(file_name), _clean_text(annotation["caption"]))
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{records.name} is not a COCO caption file: its images need `id` and `file_name`, "
            "and its annotations `image_id` and `caption`."
        ) from error


def _parse_records(records: Records, source: DataSource) -> Iterator[Caption]:
    """A record has an image or its name, and a caption, a list of captions, or columns such as `caption_0`."""
    keys = list(records.first) if isinstance(records.first, Mapping) else []
    embedded_keys = [key for key in keys if isinstance(records.first[key], Mapping) and "bytes" in records.first[key]]
    image_keys = _select_keys(keys, source.source_column, _IMAGE_NAMES, records.name)
    image_key = next(iter(image_keys if source.source_column else embedded_keys + image_keys), None)
    caption_keys = _select_keys(keys, source.target_column, _CAPTION_NAMES, records.name)
    if not caption_keys and len(keys) == 2:
        caption_keys = [key for key in keys if key != image_key]
    if image_key is None or not caption_keys:
        raise UserError(
            f"It is not clear which columns of {records.name} hold the images and the captions: it has "
            f"{', '.join(map(quote_text, keys[:12])) or 'none'}. Name them with --source-column and --target-column."
        )
    with ExitStack() as stack:
        open_archive = cache(lambda path: stack.enter_context(ZipFile(path)))
        for number, record in records.all:
            record = record if isinstance(record, Mapping) else {}
            image_name = _resolve_image(record.get(image_key), open_archive)
            cells = map(record.get, caption_keys)
            texts = [_clean_text(value) for cell in cells for value in (cell if isinstance(cell, list) else [cell])]
            yield from (Caption(number, image_name, text) for text in list(filter(None, texts)) or [""])


def _resolve_image(value: object, open_archive: Callable[[str], ZipFile]) -> str:
    """Return the file name for a cell. An image that is embedded, or in a local ZIP archive, is copied to the cache."""
    if isinstance(value, Mapping):
        if isinstance(value.get("bytes"), bytes):
            return cache_image(value["bytes"])
        value = value.get("path")
    name = _clean_text(value)
    if match := _ZIP_MEMBER.fullmatch(name):
        with suppress(OSError, KeyError, BadZipFile, zlib.error):  # Then it is reported as a missing image.
            archive = open_archive(match["archive"])
            if archive.getinfo(match["member"]).file_size <= MAX_DOCUMENT_SIZE:
                return cache_image(archive.read(match["member"]))
    return name


def _select_keys(keys: list[str], choice: str | int | None, known_names: Sequence[str], name: str) -> list[str]:
    """Return the user's `choice`, or else all keys that match the first of `known_names` but for a numeric suffix."""
    if (index := select_column(choice, keys, len(keys), name)) is not None:
        return [keys[index]]
    stems = {key: re.sub(r"[\s_]+", " ", re.sub(r"[\s_]*\d+$", "", key.lower())).strip() for key in keys}
    return next(filter(None, ([key for key in keys if stems[key] == stem] for stem in known_names)), [])


def _clean_text(value: object) -> str:
    """Return an empty string for a value that is not valid text."""
    return value.strip() if isinstance(value, str) and not re.search("[\0\ud800-\udfff]", value) else ""


def _normalize_captions(captions: list[str]) -> list[str]:
    """If most captions are sentences, give each a capital and a full stop, so that the model's outputs have them."""
    captions = [" ".join(caption.split()) for caption in captions]
    if has_detached_punctuation(captions):
        captions = list(map(attach_punctuation().normalize_str, captions))
    if 2 * sum(bool(_SENTENCE_END.search(caption)) for caption in captions) <= len(captions):
        return captions
    return [text and text[0].upper() + text[1:] + ("" if _SENTENCE_END.search(text) else ".") for text in captions]


def _create_rows(
    captions_by_image: dict[str, list[Caption]], directory: ImageDirectory, name: str, unit: str
) -> Dataset:
    """Decode each image once and skip those that fail, so that none can stop the run later."""

    def check_image(image_name: str) -> tuple[str, str] | UserError:
        path = directory.find_image(image_name)
        if path is None:
            return UserError(f"There is no image {quote_text(image_name, 200)} in {directory.path}.")
        try:
            open_image(path, 8, fast_decode=True)
        except UserError as error:
            return UserError(str(error))  # The traceback would keep the image in memory.
        return path, hash_file(path)

    rows: list[tuple[str, str, str, list[str], int]] = []
    errors = []
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        results = pool.map(check_image, captions_by_image)
        progress = tqdm(results, "Checking images", len(captions_by_image), disable=None, leave=False)
        for captions, result in zip(captions_by_image.values(), progress, strict=True):
            if isinstance(result, UserError):
                errors.append(f"{name}, {unit} {captions[0].row_number}: {result}")
            else:
                texts = [caption.text for caption in captions]
                rows.append((result[0], result[1], texts[0], texts, captions[0].row_number))
    if len(errors) > len(rows):
        raise UserError(f"{errors[0]} Most of the images cannot be used; if they are elsewhere, give --images.")
    caption_count = sum(len(row[3]) for row in rows)
    logger.info("Read %s with %s.", format_count(len(rows), "image"), format_count(caption_count, "caption"))
    for message in errors[:_MAX_REPORTED_ERRORS]:
        logger.warning("Skipped %s", message)
    if len(errors) > _MAX_REPORTED_ERRORS:
        logger.warning("In all, %s could not be used.", format_count(len(errors), "image"))
    column_names = ("source", "digest", "target", "references", "row_number")
    return create_dataset(dict(zip(column_names, zip(*rows, strict=True), strict=True)))
