from support.web import EDGE_CASES, assert_browser_matches, export_site, open_site

TEXTS = [
    *EDGE_CASES,
    *(
        "cat sees Zbigniew O'Neill, 364.75 %s and %d.",
        "cat <b>red <i>dog</i></b> 👩‍🔬 fish €20",
        "a red FISH.",
    ),
    *("<p>Mr. Smith eats.</p>  -a    red dog\nruns\n", "Red Cat in the Blue Dog", "{0} \U000f0000 cat \ue000 dog"),
]


def test_browser_applies_same_rules_as_python(translation_model_directory, tmp_path):
    site_directory = export_site(translation_model_directory, tmp_path / "site")
    with open_site(site_directory) as page:
        assert_browser_matches(page, site_directory, TEXTS)
        assert_browser_matches(page, site_directory, TEXTS[-6:], glossary={"red": "rouge", "red dog": "renard"})
