"""The asset `rlds`."""

from robo_assets.core.plan import Plan
from robo_assets.exports.base import Export
from robo_assets.exports.request import ExportRequest
from robo_assets.formats.rlds.info import INFO_FILE


class RldsExport(Export):
    asset = "rlds"
    title = "RLDS, for OpenVLA and Octo"
    description = "A set as an RLDS dataset, which tensorflow-datasets reads."
    version = 1
    format = "json"
    entry_file = INFO_FILE
    data_globs = ("*.tfrecord-*",)
    set_keys = ("image_format",)

    def plan_files(self, request: ExportRequest) -> Plan:
        from robo_assets.exports.rlds.planning import plan_rlds

        return plan_rlds(request)
