"""Tags on Dagster's runs and events: ours, and those of Dagster that we read or set."""

AUTOMATIC = "robo-assets/automatic"  # a sensor launched it
ASSET = "robo-assets/asset"  # on a run of a `build_<asset>` job: what it builds
CHECKS = "robo-assets/checks"  # on a run of the `check_status` job
CHECK_ID = "robo-assets/check-id"  # by which a sensor finds the check that it asked for
PASSED_OVER = "robo-assets/passed-over"  # the assets of which a run could not check all partitions
COMMAND = "robo-assets/command"  # the command line ran it
TOKEN = "robo-assets/token"  # tells whether that command is still alive
REPLACE = "robo-assets/replace"  # `build --replace`, for the IO managers of users' assets

PARTITION = "dagster/partition"
RANGE_START = "dagster/asset_partition_range_start"
BACKFILL = "dagster/backfill"
DATA_VERSION = "dagster/data_version"
CODE_VERSION = "dagster/code_version"
VERSION_IS_OURS = "dagster/data_version_is_user_provided"
INPUT_VERSION = "dagster/input_data_version/"  # each is followed by the upstream asset's key
INPUT_POINTER = "dagster/input_event_pointer/"
