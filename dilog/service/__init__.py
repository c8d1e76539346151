"""The HTTP API: routes, access and errors around `dilog.live`."""
