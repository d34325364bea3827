"""Operations that ask what is true and why, at any time, and that manage the rule files."""
