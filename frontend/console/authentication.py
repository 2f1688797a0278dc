"""Signing in, passwords and API tokens."""

from typing import Any

from django import forms
from django.contrib import auth, messages
from django.contrib.auth.forms import AuthenticationForm, SetPasswordForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from frontend.console.base import StaffRequest, staff_page
from frontend.console.forms import bind_form
from projects import credentials
from projects.attempt_limits import count_wrong_secret, limit_sign_in
from projects.errors import invalid

_LIFETIMES = [("", "Until revoked"), (1, "A day"), (30, "30 days"), (90, "90 days"), (365, "A year")]


class SignInForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        assert self.request
        with limit_sign_in(self.request, self.cleaned_data.get("username", "")):
            return super().clean()


class TokenForm(forms.Form):
    days = forms.TypedChoiceField(label="Works for", choices=_LIFETIMES, coerce=int, empty_value=None, required=False)


sign_in = LoginView.as_view(template_name="console/sign_in.html", authentication_form=SignInForm)


def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    holder = credentials.staff_with_link(secret)
    if holder is None:
        count_wrong_secret(request, secret)
        messages.error(request, "That sign-in link has expired or been replaced.")
        return redirect("console:sign_in")
    auth.login(request, holder)
    return redirect("console:projects")


@staff_page
def account_page(request: StaffRequest) -> HttpResponse:
    form = bind_form(SetPasswordForm, request, user=request.user)
    if form.is_valid():
        credentials.set_password(request.user, form.cleaned_data["new_password1"])
        auth.update_session_auth_hash(request, request.user)
        messages.success(request, "Your password is set. Your sign-in link no longer works.")
        return redirect("console:account")
    context = {"form": form, "token_form": TokenForm(label_suffix=""), "tokens": request.user.tokens.order_by("-id")}
    return render(request, "console/account.html", context)


@staff_page
@require_POST
def new_api_token(request: StaffRequest) -> HttpResponse:
    form = bind_form(TokenForm, request)
    if not form.is_valid():
        raise invalid("days", "Choose how long the token works.")
    shown = [(request.user.name, credentials.issue_token(request.user, request.user, **form.cleaned_data))]
    return render(request, "console/secrets.html", {"title": "Your new API token", "secrets": shown, "back": "../"})


@staff_page
@require_POST
def revoke_api_token(request: StaffRequest, token_id: int) -> HttpResponse:
    credentials.revoke_token(request.user, get_object_or_404(request.user.tokens, pk=token_id))
    messages.success(request, "The token no longer works.")
    return redirect("console:account")
