#!/usr/bin/env escript
%% split.escript SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in three functions.
-module(split).
-mode(compile).
-export([main/1]).

-define(ROUND_MS, 100).
-define(STEPS, 100000).

cpu_ms() -> element(1, statistics(runtime)).

burn50(End, 0, Sum) ->
    case cpu_ms() >= End of true -> Sum; false -> burn50(End, ?STEPS, Sum) end;
burn50(End, Left, Sum) -> burn50(End, Left - 1, (Sum * 31 + Left) band 16#ffff).

burn30(End, 0, Sum) ->
    case cpu_ms() >= End of true -> Sum; false -> burn30(End, ?STEPS, Sum) end;
burn30(End, Left, Sum) -> burn30(End, Left - 1, (Sum * 33 + Left) band 16#ffff).

burn20(End, 0, Sum) ->
    case cpu_ms() >= End of true -> Sum; false -> burn20(End, ?STEPS, Sum) end;
burn20(End, Left, Sum) -> burn20(End, Left - 1, (Sum * 37 + Left) band 16#ffff).

run_rounds(0) -> ok;
run_rounds(Left) ->
    Start = cpu_ms(),
    burn50(Start + ?ROUND_MS * 50 div 100, 0, 0),
    burn30(Start + ?ROUND_MS * 80 div 100, 0, 0),
    burn20(Start + ?ROUND_MS, 0, 0),
    run_rounds(Left - 1).

main([Seconds]) ->
    io:format("ready~n"),
    run_rounds(list_to_integer(Seconds) * 1000 div ?ROUND_MS),
    io:format("done~n").
