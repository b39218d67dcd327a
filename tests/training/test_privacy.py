from pathlib import Path

import pytest
from helpers import make_posts

import cosd_hf
from cosd_hf.models.targets import is_name
from cosd_hf.models.words import post_key, words_of
from cosd_hf.training.privacy import near_copies

CASES = Path(__file__).parents[1] / "cases"
CLAIM = "Zyxwname of Zyxwstreet has zyxwillness"


def leaks(folder):
    return [path.name for path in folder.iterdir() if b"zyxw" in path.read_bytes().lower()]


@pytest.mark.parametrize("case", ["claim_leak.csv", "private_words.csv"])
def test_the_reported_leaks(tmp_path, encoder, case):
    cosd_hf.train(CASES / case, tmp_path / "m", encoder=encoder, epochs=1)
    assert leaks(tmp_path / "m") == []


@pytest.mark.parametrize("kind", ["train", "adapt", "distill"])
def test_a_claim_is_recognised_without_being_saved(tmp_path, encoder, cosd_folder, kind):
    posts, options = make_posts(240, [CLAIM, "wind power", "buses"]), {"encoder": encoder, "epochs": 1}
    posts.append({"text": "love", "target": "Zyxwname", "label": "favor"})  # A name, but from one post alone.
    new = [{**row, "text": f"{row['text']} too"} for row in posts]
    sources = {"train": [posts], "adapt": [posts, new], "distill": [cosd_folder, posts]}[kind]
    getattr(cosd_hf, kind)(*sources, tmp_path / "m", **options, **{"method": "so"} if kind == "adapt" else {})
    assert leaks(tmp_path / "m") == []
    assert "wind power" in (tmp_path / "m" / "README.md").read_text()
    detect = cosd_hf.load(tmp_path / "m")
    assert [detect("love", target=each)["unseen_target"] for each in (CLAIM.upper(), "zoos")] == [False, True]


def test_among_claims_no_target_is_named(tmp_path, encoder):
    posts = make_posts(90, [CLAIM, f"{CLAIM} too", "Zyxwname HIV positive"])
    posts = [{**row, "text": row["text"] + " /home/zyxwuser/x" * (i % 4 == 0)} for i, row in enumerate(posts)]
    cosd_hf.train(posts, tmp_path / "m", encoder=encoder, epochs=1)
    assert leaks(tmp_path / "m") == []
    assert words_of("see /home/ann/x C:\\Users\\ann ann_b_1987 and/or") == ["see", "and", "or"]


def test_only_short_names_are_names():
    assert all(map(is_name, ["wind power", "Legalization of Abortion", "the U.S.", "COVID-19 vaccines", "风力发电"]))
    private = [
        "Ann has cancer",
        "@ann",
        "ann@example.org",
        "12 Elm Street",
        "call 555 0100",
        "Go away!",
        "张三住在幸福路并且得了重病",
    ]
    assert not any(map(is_name, private))


@pytest.mark.parametrize("post", [CLAIM, "Ann has cancer", "张三住在幸福路并且得了重病"])
def test_a_post_with_words_added_is_one_post(post):
    copies = [f"Wow {post}", f"So true RT @a: {post}", f"{post} sad", f"{post} #share", post]
    assert near_copies([*copies, "wind farms ruin the view"]) == [0, 0, 0, 0, 0, 5]


def test_posts_differ_by_any_word_number_or_emoji():
    posts = ["风电，好！", "风电，差！", "farms 👍", "farms 👎", "vote 1", "vote 2", "कि", "की"]
    assert len(set(map(post_key, posts))) == len(posts)
    assert post_key("RT @a: Vote 1! https://t.co/x") == post_key("vote 1")
    assert words_of("किसान 风电好 @张三 555 👍") == ["किसान", "风电", "电好", "👍"]
