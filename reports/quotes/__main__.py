from . import corrected_pages
from .page import ROOT
from .records import Run

for page in corrected_pages(Run()):
    (ROOT / page.name).write_text(page.text, encoding="utf-8")
    for change in page.changes:
        print(change)
