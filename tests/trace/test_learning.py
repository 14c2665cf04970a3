"""Learning what counts as a tube from masks and tracings."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import ramiform
from ramiform import segment_image
from ramiform.errors import InputError
from ramiform.trace.segment import learn
from ramiform.trace.segment.learn import Example, classifier_from, fit_classifier
from ramiform.trace.segment.picture import Picture
from tests.pictures import dice, fork_volume, glowing, save, xray

DATA = Path(__file__).parents[1] / "data"


def example(image, mask, spacing=None):
    return Example(Picture.of(image[..., None], spacing), mask)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(learn, "TRAINING_SQUARES", 12_000)
    monkeypatch.setattr(learn, "EPOCHS", 6)


def test_the_classifier_learns_what_the_user_marks(quick):
    def wide(phantom):
        return ndimage.binary_dilation(phantom.mask, iterations=2)

    examples = [example(xray(seed).image, wide(xray(seed))) for seed in (1, 2)]
    model, unseen = fit_classifier(examples), xray()
    assert dice(segment_image(unseen.image).mask, wide(unseen)) < 0.75
    assert dice(model.segment(unseen.image).mask, wide(unseen)) > 0.88
    assert fit_classifier(examples[::-1]).to_bytes() == model.to_bytes()
    loaded = classifier_from(model.to_bytes())
    assert np.array_equal(loaded.segment(unseen.image).mask, model.segment(unseen.image).mask)
    with pytest.raises(InputError, match="3-D, but the classifier learned from 2-D"):
        model.segment(np.zeros((9, 9, 9)))


def test_the_classifier_learns_in_3d(quick, rng):
    phantom = fork_volume((1, 1, 1.5))
    model = fit_classifier([example(glowing(rng, phantom.mask), phantom.mask, phantom.spacing)])
    found = model.segment(glowing(rng, phantom.mask[:, ::-1]), spacing=phantom.spacing)
    assert dice(found.mask, phantom.mask[:, ::-1]) > 0.8


def test_other_files_are_not_taken_for_a_classifier():
    content = json.loads((DATA / "classifier_v1.json").read_bytes())
    with pytest.raises(InputError, match="newer release"):
        classifier_from(json.dumps({**content, "version": 3}).encode())
    shorter = json.dumps({**content, "layers": content["layers"][1:]}).encode()
    for data in (b"", b"\x80\x04K\x01.", b"[1]", b"{}", shorter):
        with pytest.raises(InputError, match="not a pixel classifier"):
            classifier_from(data)


def test_tracings_teach_as_masks_do(quick, tmp_path):
    def wide(seed):
        tree = xray(seed).tree
        return ramiform.Tree(tree.parent, tree.xyz, tree.radius + 2, unit="px")

    for seed in (1, 2):
        save(tmp_path / f"{seed}.png", xray(seed).image)
        ramiform.write_tree(wide(seed), tmp_path / f"{seed}.swc")
    sheet = tmp_path / "examples.csv"
    sheet.write_text("file,tracing\n1.png,1.swc\n2.png,2.swc\n")
    found = segment_image(xray().image, classifier=ramiform.learn_classifier(sheet))
    assert dice(found.mask, ndimage.binary_dilation(xray().mask, iterations=2)) > 0.85

    ramiform.write_tree(wide(2).scaled(40, "px"), tmp_path / "far.swc")
    sheet.write_text("file,tracing\n2.png,far.swc\n")
    with pytest.raises(InputError, match=r"far\.swc.*does not lie on its image"):
        ramiform.learn_classifier(sheet)


def test_a_classifier_of_version_2_still_gives_its_mask():
    model = ramiform.load_classifier(DATA / "classifier_v2.json")
    with np.load(DATA / "classifier_v2_case.npz") as case:
        assert dice(model.segment(case["image"]).mask, case["mask"]) > 0.99
