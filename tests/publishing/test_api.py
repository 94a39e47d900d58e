import json
import shutil

import pytest
import transformers
from PIL import Image

import s2s_hub
from s2s_hub import UserError
from support.hub_server import WRITER, Repository
from support.images import draw_photos
from support.paths import SAVED_DIRECTORY

SOURCE, TARGET = "red cat runs.", "runs cat red."


def test_push_makes_one_private_commit_with_only_model_files(cli, hub, translation_model_directory, tmp_path):
    directory = shutil.copytree(translation_model_directory, tmp_path / "model")
    for unrelated in ("notes.txt", "rows.json", "secret.py", ".env"):
        (directory / unrelated).write_text("private")
    summary = json.loads((directory / "training.json").read_text())
    (directory / "training.json").write_text(json.dumps(summary | {"recipe": {"vectors": str(tmp_path / "v.txt")}}))

    status, out, err = cli("push", directory, "m")
    assert (status, out.strip()) == (0, f"{hub.url}/owner/m")
    repository = hub.repositories["model"]["owner/m"]
    assert (repository.private, len(repository.commits)) == (True, 2)
    uploaded = {path for path in repository.files if not path.startswith((".", "onnx/"))}
    assert "onnx/model.onnx" in repository.files
    assert {name for name in uploaded if not name.endswith(".py")} == {
        *("README.md", "config.json", "generation_config.json", "model.safetensors", "history.json", "training.json"),
        *("tokenizer.json", "source_tokenizer.json", "tokenizer_config.json"),
    }
    assert "secret.py" not in uploaded
    assert all(name in err for name in uploaded)
    row = json.loads((directory / "local" / "valid.jsonl").read_text().splitlines()[0])["source"]
    for private in (row, str(tmp_path), str(translation_model_directory.parent), WRITER):
        assert private.encode() not in b"".join(repository.files.values())


def test_public_repository_requires_the_public_flag(cli, hub, translation_model_directory):
    hub.repositories["model"]["owner/open"] = Repository(private=False)
    assert "is public. Pass --public" in cli("push", translation_model_directory, "owner/open")[2]
    assert len(hub.repositories["model"]["owner/open"].commits) == 1
    s2s_hub.push(translation_model_directory, "owner/later")
    for name in ("owner/open", "owner/new", "owner/later"):
        assert cli("push", translation_model_directory, name, "--public")[0] == 0
        assert not hub.repositories["model"][name].private

    hub.repositories["model"]["owner/mixed"] = Repository(True, [{"patients.csv": b""}])
    assert "'patients.csv'" in cli("push", translation_model_directory, "owner/mixed", "--public")[2]
    assert hub.repositories["model"]["owner/mixed"].private


def test_push_to_hub_is_private_by_default_and_loadable(
    hub, translation_model_directory, captioner_directory, tmp_path
):
    translator, captioner = s2s_hub.pipeline(translation_model_directory), s2s_hub.pipeline(captioner_directory)
    hub.repositories["model"]["owner/open"] = Repository(private=False)
    for number, part in enumerate(
        (translator.model, translator.processor, translator.model.config, captioner.model, captioner.processor)
    ):
        part.push_to_hub(f"owner/pushed{number}")
        part.save_pretrained(tmp_path / f"saved{number}", push_to_hub=True)
        assert all(hub.repositories["model"][f"owner/{method}{number}"].private for method in ("pushed", "saved"))
        with pytest.raises(ValueError, match="is public"):
            part.push_to_hub("owner/open")
    assert len(hub.repositories["model"]["owner/open"].commits) == 1
    translator.model.push_to_hub("owner/open", private=False)
    translator.processor.push_to_hub("owner/open", private=False)
    assert s2s_hub.pipeline("owner/open")(SOURCE) == TARGET
    assert str(translation_model_directory.parent).encode() not in b"".join(hub.get_files("owner/open").values())


def test_transformers_builds_the_s2s_hub_pipeline(translation_model_directory, captioner_directory, tmp_path):
    pipe = transformers.pipeline("s2s-hub", model=translation_model_directory, num_beams=3)
    assert pipe(SOURCE) == [{"translation_text": TARGET}]
    assert pipe([SOURCE, ""]) == [{"translation_text": TARGET}, {"translation_text": ""}]
    assert list(map(len, pipe([SOURCE] * 3, num_return_sequences=2))) == [2] * 3
    pipe.save_pretrained(tmp_path / "copy")
    assert transformers.pipeline("s2s-hub", model=tmp_path / "copy")(SOURCE) == pipe(SOURCE)

    photo, caption = (
        tmp_path / draw_photos(tmp_path, 1, seed=1)[0][0],
        [{"generated_text": "A green ball lies on black."}],
    )
    pipe = transformers.pipeline("s2s-hub", model=captioner_directory)
    assert (pipe(photo), pipe([Image.open(photo)])) == (caption, [caption])


def test_pushed_export_runs(hub, translation_model_directory, tmp_path):
    s2s_hub.push(translation_model_directory, "owner/m", int8=True)
    hub.write_files(tmp_path / "clone")
    pipe = s2s_hub.pipeline(tmp_path / "clone" / "onnx")
    assert (pipe.config.exported, pipe(SOURCE)) == ("int8", TARGET)


@pytest.mark.parametrize("has_manifest", [True, False])
def test_push_of_another_model_deletes_only_stale_generated_files(has_manifest, hub, dialogue_model_directory):
    forecaster, own_files = SAVED_DIRECTORY / "forecaster-1", {"notes.py": b"mine", "LICENSE": b"mine"}
    s2s_hub.push(forecaster, "owner/expected")
    s2s_hub.push(dialogue_model_directory, "owner/m")
    files = hub.get_files()
    for path in [path for path in files if path.startswith((".s2s", "onnx/")) and not has_manifest]:
        del files[path]
    files.update(own_files)
    s2s_hub.push(forecaster, "owner/m")
    assert hub.get_files().keys() == hub.get_files("owner/expected").keys() | own_files.keys()

    hub.get_files()["chat_template.jinja"] = b"mine"
    with pytest.raises(UserError, match=r"'chat_template\.jinja', which s2s-hub did not write"):
        s2s_hub.push(dialogue_model_directory, "owner/m")


def test_dry_run_writes_what_a_push_sends_with_the_card_edits(
    cli, hub, translation_model_directory, tmp_path, monkeypatch
):
    s2s_hub.push(translation_model_directory, "owner/m")
    hub.get_files()["README.md"] = (
        hub.get_files()["README.md"].replace(b"---\n", b"---\nlicense: mit\n", 1) + b"Thanks!"
    )
    preview = tmp_path / "preview"
    assert cli("push", translation_model_directory, "owner/m", "--dry-run", preview)[0] == 0
    assert len(hub.repositories["model"]["owner/m"].commits) == 2
    s2s_hub.push(translation_model_directory, "owner/m")
    written = {path.relative_to(preview).as_posix(): path.read_bytes() for path in preview.rglob("*") if path.is_file()}
    assert written | {".gitattributes": b""} == hub.get_files()
    assert b"license: mit" in written["README.md"] and b"Thanks!" in written["README.md"]

    assert "not an empty directory" in cli("push", translation_model_directory, "owner/m", "--dry-run", preview)[2]
    monkeypatch.delenv("HF_TOKEN")
    status, _, err = cli("push", translation_model_directory, "owner/new", "--dry-run", tmp_path / "anonymous")
    assert status == 0 and "needs a token" in err and (tmp_path / "anonymous" / "README.md").exists()
