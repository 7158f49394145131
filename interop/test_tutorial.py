from robo_assets_tests import tutorial


def test_the_tutorial_ends_in_a_checkpoint(tmp_path):
    # The backbone's pretrained weights would be a download.
    flags = "--policy.pretrained_backbone_weights=null --policy.device=cpu --num_workers=0"
    tutorial.follow(tmp_path, training_flags=flags)
    assert (
        tmp_path / "data/runs/first/checkpoints/last/pretrained_model/model.safetensors"
    ).exists()
