"""Pictures of simulated demos, which MuJoCo renders from their `states` and `model_file`."""
