"""The pauses that tell typing from a paste. The early prompt needs them before Textual has loaded."""

# A program that sends the lines of a paste is quicker than this, and a person's next key is slower.
PAUSE_SECONDS = 0.06
# Once a paste is known to be one, its next part may be this late.
STRAGGLER_SECONDS = 0.25
# In recorded input, this stands for PAUSE_SECONDS without any. UTF-8 never has this byte.
PAUSE = b"\xff"
LONG_PAUSE = PAUSE * 8
