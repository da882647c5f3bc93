"""A program as viper source again, for the one architecture that only mpy-cross can compile: the ESP32-S3's."""
