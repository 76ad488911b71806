"""The SES client, against a stand-in on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from shared.mail import Mail, ses_mailer

SENT = b"<Response><SendEmailResult><MessageId>1</MessageId></SendEmailResult></Response>"


def test_a_mail_is_not_lost_on_a_connection_that_died_while_the_sandbox_was_frozen(monkeypatch):
    delivered = []

    class Ses(BaseHTTPRequestHandler):
        """Its connections look open, but are gone by the time that they are used again."""

        protocol_version = "HTTP/1.1"
        used = False

        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            self.close_connection, self.used = self.used, True
            if not self.close_connection:
                delivered.append(body)
                self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(SENT), SENT))

    with ThreadingHTTPServer(("127.0.0.1", 0), Ses) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        send = ses_mailer("gateway@example.com")
        for _ in range(2):
            send(Mail("customer@example.com", "Subject", "Body"))
        server.shutdown()

    assert len(delivered) == 2
