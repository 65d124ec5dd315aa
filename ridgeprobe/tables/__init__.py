"""The one reader of tables, as people save them and as programs print them.

Every cell of a file is used as it was meant, or named as left out, or the file is refused with the
place and the cause. Where two readings would give different numbers, it is refused.
"""
