"""The staff console without a browser: signing in, reading a page and pressing its buttons."""

from urllib.parse import urljoin

import lxml.html
from django.test import Client

from projects.models import Staff


def signed_in(name="owner", **options):
    """Return a client with a console session for this staff account."""
    client = Client(**options)
    client.force_login(Staff.objects.get(name=name))
    return client


class Tab:
    """A console page as it was when it was opened, whose forms are sent as a browser would send them."""

    def __init__(self, client, page):
        """`page` is an address, or a reply that has arrived."""
        self.client = client
        self.reply = client.get(page, follow=True) if isinstance(page, str) else page
        self.address = self.reply.wsgi_request.get_full_path()
        self.html = lxml.html.fromstring(self.reply.content.decode())

    @property
    def text(self):
        return " ".join(" ".join(self.html.xpath("//body//text()")).split())

    def press(self, label, nth=0, **typed):
        """Fill in these fields, press the button whose text starts with `label`, and return the page that follows."""
        buttons = [one for one in self.html.iter("button") if one.text_content().strip().startswith(label)]
        assert len(buttons) > nth, f"No button “{label}” in: {self.text}"
        target, values = self._post_of(buttons[nth])
        values = {name: value for name, value in (values | typed).items() if value is not False}
        return Tab(self.client, self.client.post(target, values, follow=True, headers={"Referer": self.address}))

    def posts(self):
        """Return the address and fields of each POST that a button of the page would send."""
        forms = ((button, self._form_of(button)) for button in self.html.iter("button"))
        return [self._post_of(button) for button, form in forms if form is not None and form.method == "POST"]

    def _post_of(self, button):
        form, values = self._form_of(button), {}
        for field in self.html.xpath("//input[@name] | //textarea[@name] | //select[@name]"):
            if self._form_of(field) is form and field.get("disabled") is None:
                values.setdefault(field.name, []).extend(_sent_by(field))
        if button.get("name"):
            values[button.get("name")] = [button.get("value", "")]
        return urljoin(self.address, button.get("formaction") or form.get("action") or ""), values

    def confirm(self):
        """Press the button of a page that asks first."""
        buttons = self.html.xpath("//form[@id='confirm']//button")
        assert buttons, f"This page asks nothing: {self.text}"
        return self.press(buttons[0].text_content().strip())

    def _form_of(self, element):
        if element.get("form"):
            return self.html.get_element_by_id(element.get("form"), None)
        return next(element.iterancestors("form"), None)


def _sent_by(field):
    if field.tag == "select":
        return list(field.value) if field.multiple else [field.value or ""]
    if field.tag == "textarea":
        return [field.value.removeprefix("\n")]
    if field.checkable:
        return [field.value] if field.checked else []
    return [] if field.type == "file" else [field.value or ""]
