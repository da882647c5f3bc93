"""hebbfuse's own files on a board. The paths are relative, because a pyboard may boot from its SD card."""

SETTINGS_FILE = "hebbfuse.json"  # {"version": SETTINGS_VERSION, "wiring": what `open_sensors` takes}
SETTINGS_VERSION = 1
SLOTS = ("hebbfuse.a", "hebbfuse.b")
