import pytest

from testkit.lab import Lab
from testkit.server import Server
from tests.frontend.browser.engines import launching
from tests.frontend.browser.engines.page import Page
from tests.frontend.browser.engines.proxy import WatchingProxy
from tests.marketplaces.prolific_server import ProlificServer


@pytest.fixture(scope="module")
def prolific():
    with ProlificServer() as stand_in:
        yield stand_in
        stand_in.shutdown()


@pytest.fixture(scope="module")
def site(tmp_path_factory, migrated, prolific):
    """A server of these tests' own, since the shared one can reach no Prolific."""
    with Server(tmp_path_factory.mktemp("site"), like=migrated) as server:
        addresses = dict.fromkeys(("DEIXIS_PROLIFIC_API_URL", "DEIXIS_PROLIFIC_APP_URL"), prolific.url)
        server.environment |= {**addresses, "DEIXIS_WEB_PROCESSES": "1", "no_proxy": "127.0.0.1"}
        yield server.start()


@pytest.fixture
def live(site):
    return Lab(site.admin)


@pytest.fixture(scope="module")
def proxy(site, prolific):
    with WatchingProxy(site.url, prolific.url) as running:
        yield running
        running.shutdown()


@pytest.fixture(scope="module", params=[launching.firefox, launching.webkit], ids=["firefox", "webkit"])
def browser(request, tmp_path_factory, proxy):
    with request.param(tmp_path_factory.mktemp("home"), proxy.address) as driver:
        driver.set_window_size(1280, 820)
        yield driver


@pytest.fixture
def page(browser, proxy, site):
    """The browser's one tab. A script error or a breach of the content security policy fails the test."""
    yield Page(browser)
    proxy.sends_whole_videos.set()
    # WebDriver deletes only the cookies that the open page gets, and those of entrances are for this path.
    browser.get(f"{site.url}/m/")
    browser.delete_all_cookies()
    faults, proxy.faults = proxy.faults, []
    assert faults == []
