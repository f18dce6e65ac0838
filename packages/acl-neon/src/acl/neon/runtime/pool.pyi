from typing import final

@final
class Team: ...

@final
class TeamRequest: ...
