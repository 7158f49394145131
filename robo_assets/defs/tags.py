"""Tags on our Dagster runs."""

AUTOMATIC = "robo-assets/automatic"  # a sensor launched it
ASSET = "robo-assets/asset"  # on a run of a `build_<asset>` job: what it builds
COMMAND = "robo-assets/command"  # the command line ran it
TOKEN = "robo-assets/token"  # tells whether that command is still alive
MARKS = "robo-assets/marks"  # the state that a run which executes nothing tells the UI of
REPLACE = "robo-assets/replace"  # `build --replace`, for the IO managers of users' assets
