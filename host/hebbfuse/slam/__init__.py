"""Visual SLAM on the Causal Update Filter: figure 3 of Sünderhauf and Protzel (2010). Needs the "slam" extra."""

from hebbfuse.core.errors import require

for _library in ("av", "cv2", "gtsam"):
    require(_library, "slam")

from hebbfuse.slam.camera import map_video  # noqa: E402
from hebbfuse.slam.export import write_g2o, write_path, write_tum  # noqa: E402
from hebbfuse.slam.inputs import Heading, Matches, Odometry  # noqa: E402
from hebbfuse.slam.mapping import Map, build_map  # noqa: E402
from hebbfuse.slam.picture import write_picture  # noqa: E402
from hebbfuse.slam.readers import read_heading, read_matches, read_odometry, read_times  # noqa: E402
from hebbfuse.slam.video import Video, open_video  # noqa: E402

__all__ = [
    "Heading",
    "Map",
    "Matches",
    "Odometry",
    "Video",
    "build_map",
    "map_video",
    "open_video",
    "read_heading",
    "read_matches",
    "read_odometry",
    "read_times",
    "write_g2o",
    "write_path",
    "write_picture",
    "write_tum",
]
