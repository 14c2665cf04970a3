"""Segmentation of grey images."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from ramiform import segment_image
from ramiform.errors import InputError
from ramiform.simulate.growth import grow_tree
from ramiform.simulate.phantoms import render_xray
from ramiform.trace.segment import network
from ramiform.trace.segment.linking import link
from ramiform.trace.segment.view import View, consensus
from ramiform.trace.segment.window import Window, content_box
from tests.pictures import dice, fork_mask, fork_volume, glowing, xray


def test_polarity_and_scale_are_found(rng):
    phantom = xray()
    bright = segment_image(phantom.image)
    assert dice(bright.mask, phantom.mask) > 0.85
    assert "bright tubes" in bright.notes[0]
    dark = segment_image(255 - phantom.image)
    assert dice(dark.mask, phantom.mask) > 0.85
    assert "dark tubes" in dark.notes[0]
    zoomed = ndimage.zoom(phantom.image * 1.0, 4, order=1, grid_mode=True, mode="nearest")
    large = segment_image(zoomed + rng.normal(0, 5, zoomed.shape)).mask
    assert dice(large[2::4, 2::4], phantom.mask) > 0.85


@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (1e-20, 0), (3, -1000), (0.01, 1e6)])
def test_the_range_of_grey_makes_no_difference(gain, offset):
    image = xray().image
    assert dice(segment_image(image * float(gain) + offset).mask, segment_image(image).mask) > 0.99


def test_a_collimator_sliver_and_a_marker_do_not_blind_it():
    phantom = xray()
    image = 200 - phantom.image // 4
    image[:, -3:] = 0
    image[5:11, 5:9] = 0
    assert dice(segment_image(image, root=phantom.root).mask, phantom.mask) > 0.8


def test_a_trunk_many_times_wider_than_its_twigs_is_kept(rng):
    tree = grow_tree(rng)
    thinnest = tree.radius.min()
    phantom = render_xray(replace(tree, radius=thinnest * (tree.radius / thinnest) ** 2.3), rng)
    assert dice(segment_image(phantom.image).mask, phantom.mask) > 0.9


def test_only_what_connects_to_the_root_is_kept(rng):
    image = glowing(rng, np.vstack([fork_mask(), np.zeros((40, 120), bool), fork_mask()]))
    assert segment_image(image).mask[120:].any()
    result = segment_image(image, root=(10, 40))
    assert dice(result.mask[:80], fork_mask()) > 0.9
    assert not result.mask[120:].any()
    assert "% of the tubes found lie apart from the root" in result.notes[1]


def test_an_anisotropic_stack(rng):
    phantom = fork_volume((0.7, 0.7, 1.5))
    image = glowing(rng, phantom.mask)
    assert dice(segment_image(image, spacing=phantom.spacing).mask, phantom.mask) > 0.8


def test_noise_and_gradients_hold_no_tubes(rng):
    for image in (rng.normal(size=(200, 200)), np.indices((90, 90))[0], np.zeros((50, 50))):
        with pytest.raises(InputError, match="no tubes were found"):
            segment_image(image)


def test_a_window_moves_nothing():
    y, x = np.indices((90, 121))
    slope = (x + 0.7 * y - 85.05).astype(np.float32)
    window = Window.at((7, 3, 118, 88), 0.37, np.ones(3))
    work = window.take(slope)
    at = window.origin + window.step * (20, 11, 0)
    assert work[11, 20] == pytest.approx(at[0] + 0.7 * at[1] - 85.05, abs=0.05)
    back = window.restore((0.5 + work / 20).clip(0, 1), slope.shape)
    assert (back != (slope > 0))[8:-8, 12:-8].mean() < 0.002


def test_margins_are_no_content(rng):
    picture = rng.integers(20, 200, (40, 50))
    framed = np.pad(np.pad(picture, [(3, 0), (0, 9)]), 5, constant_values=255)
    assert content_box(framed) == (5, 8, 55, 48)
    assert content_box(picture) == (0, 0, 50, 40)


def test_a_large_picture_is_read_in_parts_without_seams(monkeypatch):
    grey = xray(size=700).image.astype(np.float32)
    whole = network.evidence_in(grey)
    monkeypatch.setattr(network, "LARGEST_SIDE", 448)
    parts = network.evidence_in(grey)
    assert dice(parts.tube > 0.5, whole.tube > 0.5) > 0.98
    assert parts.root.shape == whole.root.shape


@pytest.mark.parametrize(("trace", "joined"), [(0.3, True), (0.0, False)])
def test_a_bridge_follows_a_faint_trace_and_needs_one(trace, joined):
    tube = np.zeros((30, 100), np.float32)
    tube[19:22, :45] = tube[19:22, 55:] = 0.95
    x = np.arange(45, 55)
    arch = 18 - np.minimum(x - 45, 54 - x)
    tube[arch, x] = trace
    linked = link(tube, tube)
    assert (linked.group[20, 0] == linked.group[20, -1]) == joined
    assert (linked.belief[arch, x] > 0.5).all() == joined
    assert not linked.belief[20, 46:54].any()


def test_images_of_one_kind_agree_on_a_view():
    eyes = [View(layer, False, zoom, 3) for layer, zoom in ((1, 0.5), (0, 0.55), (1, 0.7))]
    others = [View(0, False, 0.6), View(1, False, 0.2, 3)]
    assert set(consensus([*eyes, *others])) == {View(1, False, 0.55, 3), *others}
