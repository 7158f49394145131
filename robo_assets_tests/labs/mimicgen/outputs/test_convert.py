import json

from robo_assets_tests.mimicgen_campaign import A, C


def test_convert_writes_into_the_run_root_as_the_script_did(campaign, lab):
    campaign.finished(A, [10, 30])
    campaign.finished(C, [20])
    root = campaign.root
    flags = ["--run-root", root, "--source", campaign.source, "--out-dir", root, "--n-keep", 2]
    ran = lab.cli("convert", "select", *flags, home=False)
    assert ran.exit_code == 0, ran.stderr
    assert [row["worker"] for row in json.loads((root / "selection.json").read_text())] == [A, C]
    assert [path.parent.name for path in sorted(root.glob("gen/*/*/*/demo.hdf5"))] == [
        "teapot_teapot_6_gen",
        "jar_Jar023_gen",
    ]
