"""Job."""

from dilog import ui

ui.title("Job ", ui.param("name"))
