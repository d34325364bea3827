% Given: note(Number, Day, Atom), overturned(Number), noted(Conclusion), step(Atom, Premise, Premise).
live(N) :- note(N, _, _), not overturned(N).
superseded(N) :- note(N, D, runs(H, _)), note(M, E, runs(H, _)), live(M), E > D.
stands(N) :- live(N), not superseded(N).
holds(A) :- note(N, _, A), stands(N).

holds(vulnerable(H)) :- holds(runs(H, V)), holds(flawed(V)), not holds(patched(H)).
reachable(H) :- holds(exposed(H)).
reachable(H) :- holds(compromised(F)), holds(connects(F, H)).
holds(compromised(H)) :- reachable(H), holds(vulnerable(H)).
holds(compromised(H)) :- reachable(H), holds(leaked(H)).
holds(contained(H)) :- reachable(H), not holds(compromised(H)).
holds(archived(H)) :- noted(compromised(H)), holds(compromised(H)), holds(stores(H, _)).

breaches(N) :- N = #count { H : holds(compromised(H)) }, N > 0.
at_risk(T) :- T = #sum { N, H : holds(compromised(H)), holds(stores(H, N)) }, T > 0.
holds(breaches(N)) :- breaches(N).
holds(at_risk(T)) :- at_risk(T).
holds(severe(incident)) :- breaches(N), N >= 3.
holds(reportable(incident)) :- at_risk(T), T > 50.

% A premise is a conclusion, or the number of one note.
met(P) :- holds(P).
met(N) :- stands(N).
holds(A) :- step(A, P, Q), met(P), met(Q).

#show holds/1.
