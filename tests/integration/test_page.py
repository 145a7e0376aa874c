"""The web page and its JavaScript module, in headless Chromium, against real Slurm."""

import json
import re
import shutil

import pytest

from cluster import Cluster, Proxy, wait_for
from cluster.waiting import DEADLINE
from web import Web

pytestmark = pytest.mark.no_sanitizer

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=DEADLINE * 1000)

PORTAL = "https://portal.example.org"


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster, "--http-origins", PORTAL, http=True) as started:
        yield started


@pytest.fixture(scope="module")
def web(proxy):
    return Web(proxy)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "chromium is not installed; run scripts/setup"
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    # Only the authority is unknown to Chromium: the other tests verify the certificate.
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(DEADLINE * 1000)
        opened = context.new_page()
        faults = []
        opened.on("pageerror", lambda error: faults.append(str(error)))
        opened.on("console", lambda line: line.type == "error" and faults.append(line.text))
        yield opened
        assert not [fault for fault in faults if "Failed to load resource" not in fault]


def sign_in(page, web):
    page.goto(f"{web.url}#token={web.token}")
    expect(page.locator("#phase")).to_have_text("Live")


def row(page, job):
    return page.locator(f'.row[data-key="{job}"]')


def test_a_job_runs_its_course_without_a_reload(cluster, proxy, web, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(proxy.statusctl("page", check=True).stdout.strip())
    expect(page.locator("#phase")).to_have_text("Live")
    assert page.url == web.url
    page.evaluate("window.neverReloaded = true")

    name = "<img src=x onerror=alert(1)> &amp;"
    job = cluster.sbatch_gated("--hold", "-J", name)
    expect(row(page, job).locator(".state")).to_have_text("Pending")
    expect(row(page, job).locator(".name")).to_have_text(name)
    row(page, job).click()
    expect(page.locator("#details .why")).to_contain_text(re.compile("held", re.IGNORECASE))
    expect(page.locator("#demand")).to_contain_text("main")
    assert page.locator("main img").count() == 0

    cluster.run("scontrol", "release", job)
    expect(row(page, job).locator(".state")).to_have_text("Running")
    proxy.stop()
    expect(page.get_by_role("alert")).to_contain_text("Reconnecting")
    expect(row(page, job).locator(".state")).to_have_text("Running")
    proxy.start()
    expect(page.locator("#banner")).to_be_hidden()
    cluster.open_gate(job)
    expect(row(page, job).locator(".state")).to_have_text("Completed")

    assert page.evaluate("window.neverReloaded")
    assert all(url.startswith(web.url) and "token" not in url for url in requests[1:])
    assert not [url for url in requests if "/v1/jobs" in url]


def test_an_ending_is_found_after_the_job_was_purged(page):
    with Cluster(conf=["MinJobAge=2"]) as cluster, Proxy(cluster, http=True) as proxy:
        job = cluster.sbatch_gated(then="exit 7")
        array = cluster.sbatch("--hold", "--array=1-4", script="true")
        sign_in(page, Web(proxy))
        expect(row(page, job).locator(".state")).to_have_text("Running")
        expect(row(page, array)).to_contain_text("0 of 4 done")
        with proxy.stopped():
            cluster.open_gate(job)
            cluster.run("scontrol", "release", f"{array}_1")
            cluster.wait_accounted(f"{array}_1", "COMPLETED")
            wait_for(lambda: "COMPLETED" not in cluster.out("squeue", "-tall", "-o%T"))
            cluster.wait_accounted(job, "FAILED")
            cluster.wait_purged(job)
        expect(row(page, job).locator(".state")).to_have_text("Failed")
        expect(row(page, job).locator(".detail")).to_have_text("Exit code 7")
        expect(row(page, array)).to_contain_text("1 of 4 done")


def test_an_outage_of_slurm_shows_a_banner(cluster, web, page):
    job = cluster.sbatch("--hold")
    sign_in(page, web)
    with cluster.slurmctld.stopped():
        expect(page.get_by_role("alert")).to_contain_text("Slurm is not answering")
        expect(row(page, job).locator(".state")).to_have_text("Pending")
    expect(page.locator("#banner")).to_be_hidden()


def test_a_missing_or_bad_token_explains_how_to_sign_in(web, page):
    page.goto(web.url)
    expect(page.get_by_text("statusctl page")).to_be_visible()
    page.goto(f"{web.url}#token=wrong")
    expect(page.get_by_text("expired or is not valid")).to_be_visible()
    sign_in(page, web)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("statusctl page")).to_be_visible()


def test_arrays_search_and_filters_work_by_keyboard_on_a_phone(cluster, web, page):
    page.set_viewport_size({"width": 360, "height": 700})
    script = '[ "$SLURM_ARRAY_TASK_ID" -le 2 ] || sleep 600'
    array = cluster.sbatch("--array=1-10%1", "-J", "sweep-" + "x" * 200, script=script)
    cluster.sbatch("--hold", "-J", "other")
    sign_in(page, web)
    expect(row(page, array)).to_contain_text("2 of 10 done")

    page.keyboard.type("/SWEEP")
    rows = page.locator("#rows .row")
    expect(rows).to_have_count(1)
    for key in ("Enter", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(rows).to_have_count(5)
    page.keyboard.press("ArrowDown")
    expect(page.locator("#details h2")).to_contain_text(f"{array}_1")
    page.get_by_role("button", name="Completed").press("Enter")
    expect(rows).to_have_count(3)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    cluster.run("scancel", array)


def test_the_history_is_charted(cluster, web, page):
    cluster.sbatch("--hold")
    sign_in(page, web)

    def charted():
        page.get_by_label("Period").select_option("600")
        bars = page.locator("#history rect.pending")
        return bars.count() > 50 and bars.last.get_attribute("height") != "0"

    assert wait_for(charted)


def test_a_portal_embeds_the_module(cluster, web, page):
    job = cluster.sbatch("--hold")
    page.route(f"{PORTAL}/**", lambda route: route.fulfill(content_type="text/html", body="<p>"))
    page.context.grant_permissions(["local-network-access"])
    page.goto(PORTAL)
    page.evaluate(
        """async ([url, id, ...tokens]) => {
          const { SlurmStatus } = await import(`${url}slurm-status.js`);
          const client = new SlurmStatus({ token: async () => tokens.shift() });
          const onChange = ([job]) => { document.querySelector("p").textContent = job.state; };
          client.watch({ id }, { onChange });
        }""",
        [web.url, job, "expired", web.token],
    )
    expect(page.locator("p")).to_have_text("PENDING")
    cluster.run("scancel", job)
    expect(page.locator("p")).to_have_text("CANCELLED")


def test_ten_thousand_jobs_need_only_a_screenful_of_rows(cluster, web, page):
    """The stream is made of copies of one real job: submitting them all would take minutes."""
    [real] = web.json(f"/v1/jobs?id={cluster.sbatch('--hold')}")["results"]
    names = {number: str(number) for number in range(1, 10_001)}
    jobs = [
        real | {"key": text, "id": text, "job_id": number, "name": f"job-{text}"}
        for number, text in names.items()
    ]
    messages = [{"start": {}}, {"changes": {"results": jobs}}, {"synced": {}}]
    stream = "".join(f"data: {json.dumps(message)}\n\n" for message in messages)
    page.route("**/v1/watch?*", lambda route: route.abort())
    page.route("**/v1/watch?*", lambda route: route.fulfill(body=stream), times=1)
    page.goto(f"{web.url}#token={web.token}")
    expect(page.locator("#jobs")).to_have_attribute("aria-rowcount", "10001")
    page.locator("#jobs").press("End")
    expect(row(page, 1)).to_be_in_viewport()
    assert page.locator("#rows .row").count() < 50
    page.get_by_label("Search jobs").fill("job-7777")
    expect(page.locator("#rows .row")).to_have_count(1)
