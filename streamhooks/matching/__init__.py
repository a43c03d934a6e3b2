from streamhooks.matching.matcher import Match, Matcher, Scan
