import pickle
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from benchmarks import score_crossings
from benchmarks.tracing_scores import is_resolvable, right_parents, samples
from ramiform.errors import InputError, UsageError
from ramiform.formats.swc import write_swc
from ramiform.simulate.growth import grow_tree
from ramiform.simulate.phantoms import render_mask, render_xray
from ramiform.trace.junctions import reading
from ramiform.trace.junctions.choice import choose
from ramiform.trace.junctions.joints import MAIN, MOST_SHARED, ONLY, SIDE, Joints
from ramiform.trace.tracing import Skeleton, trace_mask
from ramiform.tree.canonical import canonical_form


def draw(*vessels, shape=(200, 300)):
    """Paint vessels, each a radius followed by the (x, y) corners of its course."""
    y, x = np.indices(shape)
    mask = np.zeros(shape, bool)
    for radius, *corners in vessels:
        for (ax, ay), (bx, by) in pairwise(corners):
            dx, dy = bx - ax, by - ay
            t = np.clip(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy), 0, 1)
            mask |= np.hypot(x - ax - t * dx, y - ay - t * dy) <= radius
    return mask


def n_tips(tracing):
    return canonical_form(tracing.tree).n_tips


def kinds(tracing):
    return sorted(decision.kind for decision in tracing.decisions)


def passes(tree, end, through):
    """Say whether the way from the root to ``end`` leads through another place."""
    way = [np.linalg.norm(tree.xyz[:, :2] - end, axis=1).argmin()]
    while way[-1]:
        way.append(tree.parent[way[-1]])
    return np.linalg.norm(tree.xyz[way, :2] - through, axis=1).min() < 4


ROOT = (10, 100)
STEM = (5, ROOT, (60, 100))
FORK = draw(STEM, (3, (60, 100), (200, 40)), (3, (60, 100), (200, 160)))
CROSSED = draw(
    STEM,
    (4, (60, 100), (110, 60), (150, 60), (260, 170)),
    (3, (60, 100), (110, 140), (150, 140), (260, 30)),
)


@pytest.mark.parametrize("scale", [1, 4])
def test_a_fork_has_its_positions_and_radii_at_any_scale(scale):
    tracing = trace_mask(np.kron(FORK, np.ones((scale, scale), bool)))
    tree = tracing.tree.scaled(1 / scale, None)
    form = canonical_form(tree)
    assert form.parent.tolist() == [-1, 0, 1, 1]
    np.testing.assert_allclose(tree.xyz[form.point[:2], :2], [ROOT, (60, 100)], atol=4)
    assert np.median(tree.radius[tree.xyz[:, 0] > 100]) == pytest.approx(3, abs=0.25)
    assert tree.edge_lengths().sum() == pytest.approx(50 + 2 * np.hypot(140, 60), rel=0.03)
    assert tracing.root_guessed
    assert "guess" in tracing.notes[0]


def test_a_given_root_is_kept_even_on_a_thin_tip_or_along_a_vessel():
    tip = trace_mask(FORK, root=(200, 40))
    assert not tip.root_guessed
    np.testing.assert_allclose(tip.root, (200, 40), atol=3)
    assert trace_mask(FORK, root=(130, 70)).tree.n_children()[0] == 2
    assert "moved" in trace_mask(FORK, root=(280, 100)).notes[0]


def test_a_stem_as_short_as_a_spur_stays_if_the_root_is_on_it():
    mask = draw((4, (150, 20), (150, 180)), (6, (150, 100), (140, 100)))
    assert canonical_form(trace_mask(mask, root=(135, 100)).tree).parent.tolist() == [-1, 0, 1, 1]


def test_a_soma_is_guessed_as_the_root():
    arms = [(2, (150, 100), end) for end in ((20, 100), (250, 20), (250, 180))]
    tracing = trace_mask(draw((12, (150, 100), (151, 100)), *arms))
    np.testing.assert_allclose(tracing.root, (150, 100), atol=4)


def test_each_vessel_that_leaves_a_disc_is_a_trunk():
    mask = draw((3, (160, 100), (280, 100)), (3, (140, 90), (40, 20)), (2, (130, 120), (40, 180)))
    tracing = trace_mask(mask, root=(150, 100), root_radius=35)
    assert canonical_form(tracing.tree).parent.tolist() == [-1, 0, 0, 0]
    assert tracing.root == (150, 100)
    forked = trace_mask(FORK, root=ROOT, root_radius=48).tree  # the fork is just outside
    assert np.linalg.norm(forked.xyz[1:, :2] - ROOT, axis=1).min() > 48
    assert tracing.dropped_length == 0


def test_a_rough_outline_and_pinholes_add_no_branches(rng):
    noise = ndimage.gaussian_filter(rng.normal(size=FORK.shape), 1)
    mask = ndimage.distance_transform_edt(~FORK) < 2 + 3 * noise
    mask[100, 20:50:7] = False
    tracing = trace_mask(mask, root=ROOT)
    assert n_tips(tracing) == 2
    assert tracing.pruned_length > 0
    assert "Small holes filled" in tracing.notes[-1]


@pytest.mark.parametrize(("apart", "n_nodes"), [(0, 5), (12, 6)])
def test_forks_are_merged_only_where_they_coincide(apart, n_nodes):
    sides = (3, (100, 100), (150, 20)), (3, (100 + apart, 100), (150 + apart, 180))
    tracing = trace_mask(draw((4, ROOT, (280, 100)), *sides), root=ROOT)
    assert canonical_form(tracing.tree).n_nodes == n_nodes


def test_a_small_gap_is_bridged_and_a_far_piece_is_reported():
    mask = draw((2, ROOT, (100, 100)), (2, (110, 100), (200, 100)), (2, (50, 20), (150, 20)))
    tracing = trace_mask(mask, root=ROOT)
    (bridge,) = tracing.decisions
    assert bridge.kind == "bridge"
    np.testing.assert_allclose(bridge.position, (105, 100), atol=2)
    assert bridge.length == pytest.approx(10, abs=4)
    assert tracing.tree.xyz[:, 0].max() > 195
    assert tracing.dropped_length == pytest.approx(100, abs=5)
    assert "is left out" in tracing.notes[0]


@pytest.mark.parametrize("turns", range(4))
def test_vessels_that_cross_go_straight_on(turns):
    tracing = trace_mask(np.rot90(CROSSED, turns))
    assert canonical_form(tracing.tree).parent.tolist() == [-1, 0, 1, 1]
    assert kinds(tracing) == ["crossing", "fork"]
    assert all(decision.confidence > 0.8 for decision in tracing.decisions)


def test_vessels_are_followed_through_a_long_overlap():
    upper = (5, (60, 100), (90, 70), (120, 80), (150, 96), (200, 104), (280, 135))
    lower = (2.5, (60, 100), (90, 130), (120, 120), (150, 103), (200, 97), (280, 65))
    tracing = trace_mask(draw((6, ROOT, (60, 100)), upper, lower), root=ROOT)
    assert n_tips(tracing) == 2
    assert passes(tracing.tree, (280, 135), (90, 70))
    assert passes(tracing.tree, (280, 65), (90, 130))
    (crossing,) = (d for d in tracing.decisions if d.kind == "crossing")
    assert crossing.length > 40


def test_a_vessel_that_ends_on_another_is_cut():
    mask = draw((5, ROOT, (280, 100)), (2, (60, 100), (120, 40), (170, 50), (200, 100)))
    tracing = trace_mask(mask, root=ROOT)
    assert kinds(tracing) == ["cut", "fork"]
    assert passes(tracing.tree, (190, 83), (120, 40))
    assert not passes(tracing.tree, (280, 100), (120, 40))


def test_a_ring_is_cut_once():
    tracing = trace_mask(np.abs(np.hypot(*(np.indices((99, 99)) - 49)) - 30) < 3)
    assert kinds(tracing) == ["cut"]
    assert tracing.tree.edge_lengths().sum() == pytest.approx(60 * np.pi, rel=0.03)


def test_a_junction_can_be_forced_and_released():
    skeleton = pickle.loads(pickle.dumps(Skeleton(CROSSED)))
    fork = skeleton.trace(root=ROOT, forced=[((190, 100), "fork")])
    assert "crossing" not in kinds(fork)
    assert n_tips(fork) == 3
    assert not fork.notes
    back = skeleton.trace(root=ROOT, forced=[((190, 100), "fork"), ((191, 99), "crossing")])
    assert passes(back.tree, (260, 170), (130, 60))
    assert passes(back.tree, (260, 30), (130, 140))
    assert "No junction near (20, 20)" in skeleton.trace(forced=[((20, 20), "fork")]).notes[0]
    assert "cut" in kinds(skeleton.trace(forced=[((60, 100), "crossing")]))
    with pytest.raises(UsageError, match="'crossing' or a 'fork'"):
        skeleton.trace(forced=[((190, 100), "knot")])


def test_a_ruling_that_no_tree_can_obey_is_noted():
    lasso = draw((3, ROOT, (100, 100), (200, 40), (250, 100), (200, 160), (100, 100)))
    (note,) = trace_mask(lasso, root=ROOT, forced=[((100, 100), "fork")]).notes
    assert note == "The junction at (100, 100) cannot be read as a fork from this root."


def test_trunks_that_leave_a_disc_as_one_are_told_apart_by_their_crossings(monkeypatch):
    def braid(y):
        x = np.arange(130, 600, 10)
        wave = 30 * np.cos((x - 130) / 24)
        return [(3, *zip(x, y + sign * wave, strict=True)) for sign in (1, -1)]

    apart = [(3, (20, 150 + dy), (70, 150 + 3 * dy), (130, 240 + 3 * (dy - 20))) for dy in (10, 30)]
    merged = [(3, (20, 128 + s), (80, 70 + 2 * s), (130, 60 + 30 * s)) for s in (1, -1)]
    mask = draw(*braid(60), *braid(240), *apart, *merged, shape=(300, 620))
    root = {"root": (10, 150), "root_radius": 45}
    assert canonical_form(trace_mask(mask, **root).tree).parent.tolist() == [-1, 0, 0, 0, 0]
    monkeypatch.setattr(reading, "LAYER_ROUNDS", 0)
    assert trace_mask(mask, **root).tree.n_children()[0] == 3


def test_a_mesh_is_named_and_comes_first_for_review():
    grid = np.zeros((161, 161), bool)
    grid[::20] = grid[:, ::20] = True
    tracing = trace_mask(grid)
    assert tracing.mesh
    assert any("is a mesh" in note for note in tracing.notes)
    assert tracing.confidence < 0.2 < trace_mask(CROSSED).confidence


@pytest.mark.parametrize("shape", [(90, 90), (30, 30, 30)])
def test_nothing_that_reaches_the_root_is_lost_in_a_tangle(rng, shape):
    for _ in range(8):
        mask = ndimage.gaussian_filter(rng.normal(size=shape), 1.5) > 0.02
        skeleton = Skeleton(mask)
        for root in ({}, {"root": np.array(shape) / 2, "root_radius": 10}):
            tree = replace(skeleton.trace(**root).tree)  # checks that it is a valid tree
            assert (tree.radius > 0).all()
            junctions = skeleton._last[1].junctions
            laid = choose(junctions.joints).strands.end >> 1
            assert set(laid) == set(range(len(junctions.looped)))


def test_beliefs_are_exact_where_the_joints_form_no_loop(rng):
    # Segment 0 ends at end 1, which may feed four more; each of those may be skipped instead.
    source, target = np.array([-1, 1, 1, 1, 1]), np.arange(0, 10, 2)
    for _ in range(20):
        cost, stop, skip = rng.uniform(0, 6, (5, 3)), rng.uniform(0, 3, 10), rng.uniform(0, 9, 5)
        skip[0] = 1000
        none = np.full((5, MOST_SHARED), -1)
        joints = Joints(source, target, none, none[:, 0].copy(), cost, np.zeros(10), stop, skip)
        best = np.full((5, 2), np.inf)
        for fed in (c for n in range(5) for c in combinations(range(1, 5), n)):
            total = sum(stop[2 * j + 1] if j in fed else skip[j] for j in range(1, 5))
            if len(fed) < 2:
                total += cost[fed[0], ONLY] if fed else stop[1]
            else:
                total += min(sum(cost[j, MAIN if j == m else SIDE] for j in fed) for m in fed)
            for j in range(1, 5):
                best[j, int(j in fed)] = min(best[j, int(j in fed)], total)
        np.testing.assert_allclose(choose(joints).regret[1:], np.diff(best[1:])[:, 0], atol=0.2)


@pytest.mark.parametrize("spacing", [0.2, 0.4, (0.2, 0.25, 0.5)])
def test_phantom_volumes_give_their_exact_form(rng, spacing):
    trees = [grow_tree(rng, nodes=(20, 40), order=3) for _ in range(4)]
    resolvable = [tree for tree in trees if is_resolvable(tree, np.max(spacing))]
    assert resolvable
    for tree in resolvable:
        phantom = render_mask(tree, spacing)
        traced = trace_mask(phantom.mask, spacing=phantom.spacing).tree
        np.testing.assert_array_equal(canonical_form(traced).parent, canonical_form(tree).parent)
        assert traced.edge_lengths().sum() == pytest.approx(tree.edge_lengths().sum(), rel=0.05)
        xyz, _, point = samples(phantom.tree, 0.1)
        distance, nearest = KDTree(xyz).query(traced.xyz)
        assert np.median(distance) < 0.5 * np.max(spacing)
        assert np.median(traced.radius / tree.radius[point[nearest]]) == pytest.approx(1, abs=0.12)


def test_projected_phantoms_get_the_right_parents(rng):
    right = []
    for _ in range(5):
        xray = render_xray(grow_tree(rng, nodes=(40, 100)), rng, angle=30)
        right.extend(right_parents(xray.tree, trace_mask(xray.mask, root=xray.root).tree))
    assert np.mean(right) > 0.9


def test_a_flattened_vessel_has_no_ribs_and_a_square_bar_survives(rng):
    z, y, x = np.indices((12, 30, 90))
    noise = ndimage.gaussian_filter(rng.normal(size=x.shape), 1)
    ribbon = np.hypot((z - 5.5) / 2.5, (y - 15) / 8) < 1 + 0.15 * noise / noise.std()
    assert n_tips(trace_mask(ribbon & (x > 3) & (x < 85))) == 1
    bar = trace_mask(np.pad(np.ones((4, 4, 40), bool), 3)).tree
    assert bar.edge_lengths().sum() == pytest.approx(38, abs=3)


def test_the_unit_of_the_spacing_changes_only_the_scale():
    plain, small = trace_mask(CROSSED), trace_mask(CROSSED[None], spacing=(2**-10, 2**-10, 5))
    np.testing.assert_allclose(small.tree.xyz * 2**10, plain.tree.xyz, atol=1e-6)
    np.testing.assert_allclose(small.tree.radius * 2**10, plain.tree.radius, atol=1e-6)


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (np.zeros((9, 9)), {}, "the mask is empty"),
        (np.ones((9, 9)), {}, "the mask is solid"),
        (np.ones(9), {}, "2 or 3 dimensions"),
        (draw((30, (150, 100), (150.1, 100))), {}, "only dots or round blobs"),
        (np.random.default_rng(0).random((40, 40, 40)) < 0.2, {}, "sponge or noise"),
        (FORK, {"root": (100, 250)}, r"outside the image \(300 × 200 pixels\)"),
        (np.stack([FORK] * 2), {"root": ROOT}, "Give 3 numbers"),
        (FORK, {"spacing": (1, 0)}, "not positive"),
    ],
)
def test_refusals_name_the_cause(mask, options, message):
    with pytest.raises(InputError, match=message):
        trace_mask(mask, **options)


def test_retinal_arteries_and_veins_stay_apart(shared, tmp_path):
    folder = shared / "images" / "retina_crossings"
    scores = []
    for line in (folder / "sheet.csv").read_text("utf-8").splitlines()[1:7]:
        file, *numbers = line.split(",")
        *root, radius = map(float, numbers)
        mask = np.array(Image.open(folder / file).convert("L")) > 127
        write_swc(trace_mask(mask, root=root, root_radius=radius).tree, tmp_path / "a.swc")
        truth = folder / file.replace("masks", "truth")
        scores.append(score_crossings.score(truth, tmp_path / "a.swc", np.array(root), radius))
    assert np.mean(scores) > 0.85
