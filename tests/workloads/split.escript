#!/usr/bin/env escript
%% split.escript SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in three functions.
-module(split).
-mode(compile).
-export([main/1]).

-define(ROUND_MS, 100).
-define(STEPS, 100000).

cpu_ms() -> element(1, statistics(runtime)).

burn50(0, Sum) -> Sum;
burn50(Left, Sum) -> burn50(Left - 1, (Sum * 31 + Left) band 16#ffff).

burn30(0, Sum) -> Sum;
burn30(Left, Sum) -> burn30(Left - 1, (Sum * 33 + Left) band 16#ffff).

burn20(0, Sum) -> Sum;
burn20(Left, Sum) -> burn20(Left - 1, (Sum * 37 + Left) band 16#ffff).

until(End, Burn) ->
    Burn(?STEPS, 0),
    case cpu_ms() >= End of
        true -> ok;
        false -> until(End, Burn)
    end.

run_rounds(0) -> ok;
run_rounds(Left) ->
    Start = cpu_ms(),
    until(Start + ?ROUND_MS * 50 div 100, fun burn50/2),
    until(Start + ?ROUND_MS * 80 div 100, fun burn30/2),
    until(Start + ?ROUND_MS, fun burn20/2),
    run_rounds(Left - 1).

main([Seconds]) ->
    io:format("ready~n"),
    run_rounds(list_to_integer(Seconds) * 1000 div ?ROUND_MS),
    io:format("done~n").
