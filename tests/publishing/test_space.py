import io
import json
import re
from collections import defaultdict
from importlib.metadata import requires, version

import pytest
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from PIL import Image
from playwright.sync_api import expect

import s2s_hub
from s2s_hub import UserError
from support.hub_server import HttpError, Repository
from support.paths import PROJECT_DIRECTORY, SAVED_DIRECTORY
from support.web import open_site, serve_cdn

CLASSIFIER = SAVED_DIRECTORY / "classifier-1"


def test_space_has_only_the_given_examples_without_image_metadata(hub, captioner_directory, tmp_path):
    exif = Image.Exif()
    exif[0x010E] = "At home, 12 Private Road"
    Image.new("RGB", (40, 30), "red").save(tmp_path / "my house.jpg", exif=exif, comment="Private Road")
    s2s_hub.push(captioner_directory, "owner/m", space=True, examples=[tmp_path / "my house.jpg"] * 2)
    s2s_hub.push(captioner_directory, "owner/m", space=True, examples=[tmp_path / "my house.jpg"])
    files = hub.get_files(kind="space")
    assert hub.repositories["space"]["owner/m"].private
    assert json.loads(files["examples/examples.json"]) == ["1.jpg"]
    assert "examples/2.jpg" not in files
    assert Image.open(io.BytesIO(files["examples/1.jpg"])).size == (40, 30)
    for private in (b"Private Road", b"my house", bytes(tmp_path)):
        assert private not in b"".join(files.values())
    assert b'src="examples/1.jpg"' in files["index.html"]


def get_space_metadata(hub):
    return SpaceCard(hub.get_files(kind="space")["README.md"].decode()).data


def test_space_is_static_by_default_and_switches_sdk_without_stale_files(cli, hub):
    assert cli("push", CLASSIFIER, "owner/m", "--space", "--example", "<b>fine")[0] == 0
    static_files = dict(hub.get_files(kind="space"))
    assert get_space_metadata(hub).sdk == "static" and hub.repositories["space"]["owner/m"].private
    assert b"&lt;b&gt;fine" in static_files["index.html"]
    assert not [path for path in static_files if path.endswith((".py", ".safetensors"))]

    assert cli("push", CLASSIFIER, "owner/m", "--space", "--space-sdk", "gradio")[0] == 0
    assert get_space_metadata(hub).sdk == "gradio"
    assert {"app.py", "index.html"} & hub.get_files(kind="space").keys() == {"app.py"}
    assert cli("push", CLASSIFIER, "owner/m", "--space", "--example", "<b>fine", "--public")[0] == 0
    assert hub.get_files(kind="space") == static_files


def test_task_without_browser_code_gets_a_gradio_space(cli, hub):
    forecaster = SAVED_DIRECTORY / "forecaster-1"
    assert "no web export" in cli("push", forecaster, "owner/m", "--space", "--space-sdk", "static")[2]
    assert not hub.repositories["space"]
    assert "The Space uses Gradio" in cli("push", forecaster, "owner/m", "--space")[2]
    assert get_space_metadata(hub).sdk == "gradio"


def test_static_template_runs_in_a_browser(hub, tmp_path):
    s2s_hub.push(CLASSIFIER, "owner/m", space=True, template=PROJECT_DIRECTORY / "spaces" / "static")
    assert (get_space_metadata(hub).sdk, get_space_metadata(hub).title) == ("static", "Try my model")
    hub.write_files(tmp_path / "space", kind="space")
    with open_site(tmp_path / "space") as page:
        serve_cdn(page)
        page.goto(page.url.removesuffix("web.json"))
        page.get_by_label("Input").fill("dreadful")
        expect(page.locator("output")).to_have_text("007", timeout=60_000)


def test_gradio_requirements_resolve_beside_the_builders_extras(hub):
    """Each package that both sides constrain must have a version that satisfies both."""
    s2s_hub.push(CLASSIFIER, "owner/m", space=True, space_sdk="gradio")
    lines = hub.get_files(kind="space")["requirements.txt"].decode().splitlines()
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    assert "transformers" in {requirement.name for requirement in requirements}
    assert not [line for line in lines if re.match("s2s|pytest|gradio", line)]
    specifiers = defaultdict(SpecifierSet)
    for requirement in (*requirements, *map(Requirement, requires("gradio"))):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("oauth", "mcp")):
            specifiers[canonicalize_name(requirement.name)] &= requirement.specifier
    assert "mcp" in specifiers
    for name in {canonicalize_name(requirement.name) for requirement in requirements}:
        candidates = [version(name), *(specifier.version for specifier in specifiers[name])]
        assert any(specifiers[name].filter(candidates)), f"{name}{specifiers[name]}"


def test_protected_space_requires_the_public_flag(cli, hub):
    space = hub.repositories["space"]["owner/m"] = Repository(private=True, is_protected=True)
    assert "is protected" in cli("push", CLASSIFIER, "owner/m", "--space")[2]
    assert len(space.commits) == 1
    assert cli("push", CLASSIFIER, "owner/m", "--space", "--public")[0] == 0


@pytest.mark.parametrize("path", ["app.py", "index.html"])
def test_foreign_app_is_not_replaced(path, hub):
    hub.repositories["space"]["owner/m"] = Repository(True, [{path: b"mine"}])
    with pytest.raises(UserError, match="not from s2s-hub"):
        s2s_hub.push(CLASSIFIER, "owner/m", space=True)


def test_payment_error_recommends_a_static_space(cli, hub):
    hub.errors["repos/create"] = HttpError(402, message="Subscribe to PRO")
    assert "A static Space is free" in cli("push", CLASSIFIER, "owner/m", "--space", "--space-sdk", "gradio")[2]
