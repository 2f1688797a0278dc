"""Signing in, passwords and API tokens."""

from django.contrib import auth, messages
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from frontend.console.pages import StaffRequest, bind, staff_page
from projects import staff

sign_in = LoginView.as_view(template_name="console/sign_in.html")


def enter(request: HttpRequest, secret: str) -> HttpResponse:
    holder = staff.staff_with_link(secret)
    if holder is None:
        messages.error(request, "That sign-in link has expired or been replaced.")
        return redirect("console:sign_in")
    auth.login(request, holder)
    return redirect("console:projects")


@staff_page
def account(request: StaffRequest) -> HttpResponse:
    form = bind(SetPasswordForm, request, user=request.user)
    if form.is_valid():
        staff.set_password(request.user, form.cleaned_data["new_password1"])
        auth.update_session_auth_hash(request, request.user)
        messages.success(request, "Your password is set. Your sign-in link no longer works.")
        return redirect("console:account")
    return render(request, "console/account.html", {"form": form, "tokens": request.user.tokens.order_by("-id")})


@staff_page
@require_POST
def new_token(request: StaffRequest) -> HttpResponse:
    shown = [(request.user.name, staff.issue_token(request.user, request.user))]
    return render(request, "console/secrets.html", {"title": "Your new API token", "secrets": shown, "back": "../"})


@staff_page
@require_POST
def revoke(request: StaffRequest, token_id: int) -> HttpResponse:
    staff.revoke_token(request.user, get_object_or_404(request.user.tokens, pk=token_id))
    messages.success(request, "The token no longer works.")
    return redirect("console:account")
