import json


def test_the_demo_goes_from_images_to_a_report_that_says_it_is_simulated(run, tmp_path):
    assert run("demo", "-o", tmp_path).status == 0
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert (results["n_trees"], results["n_subjects"]) == (54, 31)
    assert results["methods"]["auto"]["balanced_accuracy"]["low"] > 0.5
    assert len(list(tmp_path.rglob("*.swc"))) >= 54 <= len(list(tmp_path.rglob("*.png")))
    assert "simulated" in (tmp_path / "report.html").read_text("utf-8")
