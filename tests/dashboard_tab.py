"""A browser tab on the dashboard, worked with the mouse and the keyboard as a person would."""

from pathlib import Path

PATIENCE = 180_000  # milliseconds: the first fit may have to be compiled
ANSWERED = "() => window.ewaAnswered === window.ewaActions"
LAYOUT_FAULTS = Path(__file__).with_name("dashboard_layout.js").read_text(encoding="utf-8")


class Tab:
    def __init__(self, page):
        from playwright.sync_api import expect

        expect.set_options(timeout=PATIENCE)
        self.page, self.expect = page, expect

    def settle(self):
        self.page.wait_for_function(ANSWERED)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, *names):
        for name in names:
            self.button(name).click()
            self.settle()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def choose(self, label, value):
        self.field(label).select_option(value)
        self.settle()

    def chosen(self, label):
        return self.field(label).locator("option:checked")

    def type(self, label, value, then="Enter"):
        self.field(label).click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.type(str(value))
        if then:
            self.press(label, then)

    def press(self, label, key):
        self.field(label).press(key)
        self.settle()

    def drag(self, label, *stops):
        """Take a slider by its handle, and move it to each of these stops before letting go."""
        self.field(label).scroll_into_view_if_needed()
        box, mouse, handle = self.field(label).bounding_box(), self.page.mouse, 16
        start, last = self.field(label).evaluate("slider => [+slider.value, +slider.max]")
        for number, stop in enumerate((start, *stops)):
            mouse.move(box["x"] + handle / 2 + (box["width"] - handle) * stop / last, box["y"] + box["height"] / 2)
            if number == 0:
                mouse.down()
        mouse.up()
        self.settle()

    def reading(self, label):
        """The value that is written beside a slider."""
        return self.page.locator(".is-slider", has=self.field(label)).locator("strong")

    def edit_text(self, old, new):
        box = self.field("The game as a file")
        text = box.input_value()
        assert old in text
        box.click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text.replace(old, new))

    def shows(self, text):
        self.expect(self.page.get_by_text(text).first).to_be_visible()

    def at(self, period):
        self.expect(self.page.locator(".meetings h2")).to_have_text(f"Who met whom in period {period}")

    def go_to(self, period):
        self.type("Period", period)
        self.at(period)

    def layout_faults(self):
        return self.page.evaluate(LAYOUT_FAULTS)

    def overflowing(self, axis, selector):
        """The classes of those boxes whose content exceeds their "Width" or "Height"."""
        return self.page.locator(selector).evaluate_all(
            """(boxes, axis) => boxes.filter(box => box["scroll" + axis] > box["client" + axis] + 1)
                .map(box => box.className || box.tagName)""",
            axis,
        )

    def numbers(self, name):
        return [float(text.replace("−", "-")) for text in self.page.locator(f"[data-is={name}]").all_inner_texts()]

    def download(self, name, folder):
        with self.page.expect_download() as download:
            self.click(name)
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path
