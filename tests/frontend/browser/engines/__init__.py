"""Workers' journeys in Firefox and WebKitGTK. Playwright cannot drive Debian's builds of them, so Selenium does."""
