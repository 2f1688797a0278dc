"""Django's translation tags, with their output escaped. The settings make `{% load i18n %}` load these.

Django trusts a translation as HTML, but a project's override is an admin's text.
"""

from collections.abc import Callable

from django import template
from django.template.base import Parser, Token
from django.templatetags import i18n
from django.utils.html import escape

register = template.Library()
register.tags |= i18n.register.tags
register.filters |= i18n.register.filters


class _EscapedNode(template.Node):
    def __init__(self, translated: i18n.TranslateNode | i18n.BlockTranslateNode) -> None:
        self._translated = translated

    def render(self, context: template.Context) -> str:
        # The whole is escaped once, so its variables must not be escaped first.
        was_escaping, context.autoescape = context.autoescape, False
        try:
            text = self._translated.render(context)
        finally:
            context.autoescape = was_escaping
        if name := self._translated.asvar:
            context[name] = escape(context[name])
        return escape(text)


def _escaping(
    parse: Callable[[Parser, Token], i18n.TranslateNode | i18n.BlockTranslateNode],
) -> Callable[[Parser, Token], template.Node]:
    return lambda parser, token: _EscapedNode(parse(parser, token))


for _name in ("translate", "trans"):
    register.tag(_name, _escaping(i18n.do_translate))
for _name in ("blocktranslate", "blocktrans"):
    register.tag(_name, _escaping(i18n.do_block_translate))
