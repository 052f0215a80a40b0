"""Debian's docker-registry on loopback, and images that other programs put there and read back."""

import base64
import gzip
import hashlib
import io
import json
import socket
import subprocess
import tarfile
import time
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from stoker.local.http import Response, Server
from tests.needs import debian

OCI = "application/vnd.oci.image"
USER, PASSWORD = "writer", "pass:word"


@contextmanager
def registry(folder, auth=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    config = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    } | ({"auth": auth} if auth else {})
    (folder / "config.yml").write_text(json.dumps(config))
    command = [debian("docker-registry"), "serve", folder / "config.yml"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            assert process.poll() is None, (folder / "log").read_text()
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


class TokenService:
    """Lets anyone pull from public/, and USER do anything."""

    def __init__(self, certificate):
        self._key = serialization.load_pem_private_key(certificate.key.read_bytes(), None)
        parsed = x509.load_pem_x509_certificate(certificate.certificate.read_bytes())
        self._chain = [base64.b64encode(parsed.public_bytes(serialization.Encoding.DER)).decode()]
        self.server = Server(self._issue)
        # The stand-ins' server keeps only the last of a repeated parameter.
        self.server.RequestHandlerClass = _keeping_every_scope(self.server.RequestHandlerClass)
        self.auth = {
            "token": {
                "realm": f"{self.server.url}/token",
                "service": "test",
                "issuer": "test",
                "rootcertbundle": str(certificate.certificate),
            }
        }

    def _issue(self, request):
        given = request.headers.get("authorization")
        known = given == "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if given and not known:
            return Response.json({"errors": [{"code": "UNAUTHORIZED"}]}, 401)
        asked = [scope.split(":") for scope in request.headers["scopes"].split()]
        access = [
            {"type": kind, "name": name, "actions": actions.split(",") if known else ["pull"]}
            for kind, name, actions in asked
            if known or name.startswith("public/")
        ]
        claims = {"iss": "test", "aud": request.query["service"], "exp": int(time.time()) + 300}
        parts = {"alg": "ES256", "x5c": self._chain}, claims | {"access": access}
        signed = b".".join(_encoded(json.dumps(part).encode()) for part in parts)
        numbers = utils.decode_dss_signature(self._key.sign(signed, ec.ECDSA(hashes.SHA256())))
        signature = _encoded(b"".join(number.to_bytes(32) for number in numbers))
        return Response.json({"token": (signed + b"." + signature).decode()})


def _keeping_every_scope(connection):
    class Connection(connection):
        def do_GET(self):
            self.headers["scopes"] = " ".join(parse_qs(urlsplit(self.path).query).get("scope", []))
            super().do_GET()

    return Connection


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def skopeo(*arguments):
    command = [debian("skopeo"), "--insecure-policy", *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    return ran.stdout


def publish(folder, image, *architectures, form="oci", workdir=None):
    """A base with /lib as a link into /usr. Several architectures make an index."""
    blobs = folder / "blobs/sha256"
    blobs.mkdir(parents=True)

    def kept(kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (blobs / hashlib.sha256(data).hexdigest()).write_bytes(data)
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(data), "size": len(data)}

    def one(architecture):
        layer, platform = _layer(architecture), {"os": "linux", "architecture": architecture}
        config = platform | {
            "config": {"Env": ["FROM_BASE=1"], "WorkingDir": workdir or ""},
            "rootfs": {"type": "layers", "diff_ids": [digest(layer)]},
            "history": [{"created_by": "a test"}],
        }
        parts = {
            "config": kept("config.v1+json", config),
            "layers": [kept("layer.v1.tar+gzip", gzip.compress(layer, mtime=0))],
        }
        return kept("manifest.v1+json", {"schemaVersion": 2, **parts}) | {"platform": platform}

    images = list(map(one, architectures))
    index = {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": images}
    top = kept("index.v1+json", index) if len(images) > 1 else images[0]
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [top]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    flags = ["--all", f"--format={form}", "--dest-tls-verify=false"]
    skopeo("copy", *flags, f"--dest-creds={USER}:{PASSWORD}", f"oci:{folder}", f"docker://{image}")
    return image


def _layer(architecture):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        link = tarfile.TarInfo("lib")
        link.type, link.linkname = tarfile.SYMTYPE, "usr/lib"
        archive.addfile(link)
        for name in ("architecture", "usr/lib/libc.so"):
            file = tarfile.TarInfo(name)
            file.size = len(architecture)
            archive.addfile(file, io.BytesIO(architecture.encode()))
    return packed.getvalue()


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def inspect(image, *flags):
    """skopeo takes a tag or a digest, not both."""
    login = f"--creds={USER}:{PASSWORD}"
    return skopeo("inspect", "--tls-verify=false", login, *flags, f"docker://{image.split('@')[0]}")


def unpack(image, folder):
    """The files that a container would see. umoci checks every digest and diff id."""
    source, layout = f"docker://{image.partition('@')[0]}", f"{folder}/layout:image"
    login = f"--src-creds={USER}:{PASSWORD}"
    skopeo("copy", "--src-tls-verify=false", login, source, f"oci:{layout}")
    command = [debian("umoci"), "unpack", "--rootless", "--image", layout, folder / "bundle"]
    ran = subprocess.run(command, capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    return folder / "bundle/rootfs"
