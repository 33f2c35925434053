from pathlib import Path

SAMPLES = Path(__file__).with_name("samples")
LEDGER = (SAMPLES / "LESSONS.md").read_text(encoding="utf-8")
ENTRY = LEDGER[LEDGER.index("## 2026-04-27") : LEDGER.index("## 2026-05-02")]
