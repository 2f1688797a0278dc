"""Starting Firefox and WebKitGTK, with a proxy as their only way to any server."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.common.proxy import Proxy

from testkit.services import require

# geckodriver already turns off updates, telemetry, safe browsing and the check for a captive portal.
FIREFOX_PREFERENCES = {
    "network.proxy.allow_hijacking_localhost": True,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    # Firefox's own name for no server of remote settings. It is honoured only with MOZ_REMOTE_SETTINGS_DEVTOOLS.
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # Processes that are started in advance cost more than the tests do.
    "dom.ipc.processPrelaunch.enabled": False,
}
# On emulated OpenGL, painting is slow, and a paused video often goes blank after a seek.
WEBKIT_WITHOUT_A_GPU = {"WEBKIT_SKIA_ENABLE_CPU_RENDERING": "1", "WEBKIT_GST_DISABLE_GL_SINK": "1"}


def _environment(home):
    """Return the environment of a browser that keeps its settings and caches in this folder."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "WAYLAND_", "DBUS_"))}
    return own | {"HOME": str(home), "NO_AT_BRIDGE": "1", "GSETTINGS_BACKEND": "memory"}


def _set_up(options, proxy):
    options.proxy = Proxy({"httpProxy": proxy, "sslProxy": proxy})
    options.timeouts = {"pageLoad": 110_000, "script": 110_000}
    return options


@contextmanager
def firefox(home, proxy):
    require("firefox-esr", "geckodriver")
    options = _set_up(webdriver.FirefoxOptions(), proxy)
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    environment = _environment(home) | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    # Given the driver's path, Selenium does not run its manager, which downloads browsers and sends statistics.
    service = webdriver.FirefoxService(shutil.which("geckodriver"), env=environment, log_output=str(home / "log"))
    with webdriver.Firefox(options, service) as driver:
        yield driver


@contextmanager
def virtual_screen():
    """Give the name of a new X display. Xvfb prints its number when it is ready."""
    # With no window manager, a window has the focus only if it lies under the pointer, in the middle of the screen.
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x1000x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as screen:
        try:
            number = screen.stdout.readline().strip() or pytest.fail("Xvfb did not start")
            yield f":{number}"
        finally:
            screen.terminate()


@contextmanager
def webkit(home, proxy):
    require("WebKitWebDriver", "Xvfb")
    options = _set_up(webdriver.WebKitGTKOptions(), proxy)
    with virtual_screen() as display:
        environment = _environment(home) | WEBKIT_WITHOUT_A_GPU | {"DISPLAY": display}
        service = webdriver.WebKitGTKService(
            shutil.which("WebKitWebDriver"), env=environment, log_output=str(home / "log")
        )
        with webdriver.WebKitGTK(options, service) as driver:
            yield driver
