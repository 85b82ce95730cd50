"""PostgreSQL and S3 as people really set them up."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from picledger.storage.files import digest
from tests.support.api import expect
from tests.support.cluster import pgbouncer
from tests.support.outside import program
from tests.support.pictures import data_uri, png
from tests.support.service import Home


def check_works(home, **options):
    server = home.serve(**options)

    def show_and_read(seed):
        item = {"image": {"data": data_uri(png(seed))}, "caption": "深海"}
        show = expect(server.api.post("/api/shows", json={"images": [item]}), 201)
        assert expect(server.api.get(f"/api/shows/{show['id']}")) == show
        assert server.status_of(show) == 200

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(show_and_read, range(40)))
    show = server.show(png(0))
    assert server.status_of(show) == 200
    server.api.delete(f"/api/shows/{show['id']}").raise_for_status()
    assert server.status_of(show) == 404


def test_behind_pgbouncer_in_transaction_mode(cluster, tmp_path):
    place = cluster.new_store()
    with pgbouncer(cluster.database) as port:
        place["database_url"] = place["database_url"].replace(str(cluster.database.port), str(port))
        with closing(Home(tmp_path, **place)) as home:
            check_works(home)
            assert home.json("backup", "copy")["images"] == 40


def test_a_database_in_sql_ascii(cluster, tmp_path):
    place = cluster.new_store("ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    with closing(Home(tmp_path, **place)) as home:
        check_works(home)


@pytest.mark.parametrize("back_end", ["postgres+s3"])
def test_a_prefix_made_with_create_folder(home):
    # obstore cannot name a key that ends in a slash, so this signs the request itself.
    folder = home.settings["images_url"].replace("s3:/", os.environ["AWS_ENDPOINT_URL"]) + "/"
    keys = f"{os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
    empty = f"x-amz-content-sha256: {digest(b'')}"
    signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", keys, "--header", empty]
    subprocess.run([program("curl"), "-fsS", "-X", "PUT", "-d", "", *signing, folder], check=True)
    check_works(home)
    home.run("prune", "--untracked", "--yes")


@pytest.mark.parametrize("back_end", ["postgres+s3"])
def test_an_http_endpoint_in_the_variable_for_s3_alone(home):
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    check_works(
        home, env={"AWS_ENDPOINT_URL_S3": endpoint, "AWS_ENDPOINT_URL": "https://127.0.0.1:1"}
    )


def test_replicas_must_share_their_token(cluster, tmp_path):
    place = cluster.new_store()
    with (
        closing(Home(tmp_path / "a", **place)) as one,
        closing(Home(tmp_path / "b", **place)) as other,
    ):
        one.serve().stop()
        (one.path / "token").unlink()  # a single server may still change its own
        token = one.serve().token
        assert "PICLEDGER_TOKEN" in other.run("serve", status=1).stderr
        assert other.serve(token=token).api.get("/api/upstreams").status_code == 200
