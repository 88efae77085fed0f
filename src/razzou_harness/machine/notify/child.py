"""The process that sends one message to one service. It alone imports apprise, which is slow and large.

It reads its job as a line of JSON, and prints a verdict. That is never in apprise's words, which may quote the URL.
"""

import json
import logging
import os
import ssl
import sys
import threading
from typing import Any
from urllib.parse import urlsplit

INVALID = 2  # the exit status where the URL is at fault


def main() -> None:
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    verdict, sys.stdout = sys.stdout, sys.stderr
    status, why = _send(job)
    print(why, file=verdict, flush=True)
    os._exit(status)  # at once, since a crash from here on repeats the message


def _end_with_parent() -> None:
    """A killed daemon's successor sends the message again."""
    os.read(0, 1)
    os._exit(1)


def _send(job: dict[str, Any]) -> tuple[int, str]:
    logging.disable()
    from apprise import Apprise, NotifyFormat
    from apprise.manager_plugins import NotificationManager

    # Only apprise's own command looks for config files and plugins.
    if not (service := Apprise.instantiate(job["url"])):
        plugins = NotificationManager()  # type: ignore[no-untyped-call]
        if job["scheme"] not in plugins:
            return INVALID, "names no service that apprise knows; take a scheme from its list of services"
        if not (plugin := plugins[job["scheme"]]).enabled:
            return INVALID, f"is for {plugin.service_name}, which lacks a package here; see {plugin.setup_url}"
        return INVALID, f"is no valid URL for {plugin.service_name}; write it as {plugin.setup_url} shows"
    if not job["message"]:
        return 0, ""
    reasons = ["the service could not be reached, or did not take it"]
    _steer_http(job["proxy"], reasons)
    title, body, kind = job["message"]
    sent = Apprise(service).notify(body, title, kind, body_format=NotifyFormat.TEXT)
    return (0, "") if sent else (1, reasons[-1])


def _steer_http(company: dict[str, Any] | None, reasons: list[str]) -> None:
    """Chooses each request's proxy, and notes why one fails. apprise has a hook for neither."""
    from requests import PreparedRequest, Response, exceptions
    from requests.adapters import HTTPAdapter

    from razzou_harness.errors import HarnessError

    original = HTTPAdapter.send
    words: dict[type[Exception], str] = {
        exceptions.ProxyError: "the company proxy could not be reached, or refused",
        exceptions.SSLError: "TLS failed, or the service's certificate is not trusted",
        exceptions.Timeout: "the service did not answer in time",
        Exception: "no connection could be made, or it was cut",
    }

    def send(adapter: HTTPAdapter, request: PreparedRequest, **options: Any) -> Response:
        try:
            proxy = _proxy(company, urlsplit(str(request.url)).hostname or "") if company else None
            if company and company["ca"] and options["verify"]:
                trust = ssl.create_default_context(cafile=company["ca"])  # requests adds the public ones
                adapter.poolmanager.connection_pool_kw["ssl_context"] = trust
                if proxy:
                    adapter.proxy_manager_for(proxy, ssl_context=trust)
            options["proxies"] = {"all": proxy} if proxy else {}
            response = original(adapter, request, **options)
        except HarnessError as error:
            reasons.append(" ".join(str(error).split()))
            raise
        except Exception as error:
            reasons.append(next(why for kind, why in words.items() if isinstance(error, kind)))
            raise
        if response.status_code >= 400:
            reasons.append(f"the service answered with HTTP {response.status_code}")
        return response

    HTTPAdapter.send = send  # type: ignore[method-assign,assignment]


def _proxy(company: dict[str, Any], host: str) -> str | None:
    from razzou_harness.machine.settings import Folders, proxy_for
    from razzou_harness.network.settings import CompanyProxy

    return proxy_for(CompanyProxy.model_validate(company), Folders.find(), host)


if __name__ == "__main__":
    main()
