"""The .npz files of Rimmer et al.: `data` holds directions, and `labels` the sites' names."""

from sadlab.archive import Archive
from sadlab.formats.builder import Builder
from sadlab.formats.labels import parse_labels
from sadlab.formats.matrix import rows_of, unpadded, whole_array
from sadlab.traces import Traces


def read(archive: Archive) -> Traces:
    labels = whole_array(archive, "labels")
    builder = Builder(archive.path)
    for cells in unpadded(rows_of(archive, "data"), f"{archive.path}, `data`"):
        builder.add(cells)
    return builder.finish(parse_labels(labels, len(builder), f"{archive.path}, `labels`"))
